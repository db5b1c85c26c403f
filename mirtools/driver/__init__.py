"""Runs passes and LLVM. Nothing outside this package starts LLVM."""
