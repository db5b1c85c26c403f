"""Make AMD GPU kernels better between the passes of LLVM."""
