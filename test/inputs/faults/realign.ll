; A callee with an over-aligned local, for which its kernel needs more scratch memory.
target triple = "amdgcn-amd-amdhsa"
define hidden void @fill(i32 %i) noinline norecurse {
  %buf = alloca [30 x i32], align 128, addrspace(5)
  %p = getelementptr [30 x i32], ptr addrspace(5) %buf, i32 0, i32 %i
  store volatile i32 7, ptr addrspace(5) %p
  ret void
}
define amdgpu_kernel void @k(i32 %i) {
  %own = alloca i32, align 4, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %own
  call void @fill(i32 %i)
  ret void
}
