# CMake asks ROCm for this package. Compiling to objects needs nothing from it.
add_library(hip-lang::device INTERFACE IMPORTED)
