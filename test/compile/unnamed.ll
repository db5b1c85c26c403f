; RUN: mirtools compile -q -mcpu=gfx1250 -verify-machineinstrs %s -o - | filecheck %s

; CHECK: __unnamed.1:
; CHECK: kernel:
; CHECK: __unnamed.1@rel64
; CHECK: .ascii "@1"
@0 = addrspace(4) constant [2 x i8] c"@1"

define internal void @1(ptr addrspace(1) %out) noinline {
  store ptr addrspace(4) @0, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  call void @1(ptr addrspace(1) %out)
  ret void
}
