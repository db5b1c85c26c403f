cmake_minimum_required(VERSION 3.21)
project(mirtools_example LANGUAGES HIP)

# The one line that a build needs. -DCMAKE_HIP_COMPILER_LAUNCHER="mirtools;cc" does the same.
set(CMAKE_HIP_COMPILER_LAUNCHER mirtools cc)

add_library(gemm OBJECT gemm.hip)
