# Compile HIP to objects with Debian's clang-22, on a machine without ROCm.
set(CMAKE_HIP_COMPILER clang++-22)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "${CMAKE_CURRENT_LIST_DIR}")
set(CMAKE_HIP_FLAGS "-nogpulib -nogpuinc -I${CMAKE_CURRENT_LIST_DIR}/include")
# There is no runtime to link with.
set(CMAKE_HIP_COMPILER_ID_TEST_FLAGS_FIRST -c)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
