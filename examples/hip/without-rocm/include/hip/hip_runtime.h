// The little of HIP's header that the example needs, for a machine without ROCm.
#pragma once

#define __global__ __attribute__((global))
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))

struct dim3 {
  unsigned x, y, z;
};
#define threadIdx (dim3{__builtin_amdgcn_workitem_id_x(), 0, 0})
#define blockIdx (dim3{__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(), 0})

__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
