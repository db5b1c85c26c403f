"""LLVM's plumbing: find it, run it, stop it and resume it. Nothing else starts LLVM."""
