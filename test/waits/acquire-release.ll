; RUN: mirtools compile %s -o - | filecheck %s
; CHECK:      global_inv scope:SCOPE_DEV
; CHECK-NEXT: s_wait_loadcnt 0x0
; CHECK:      global_store_b32
; CHECK:      s_wait_storecnt 0x0
; CHECK-NEXT: global_wb scope:SCOPE_DEV

; Right: at agent scope, s_wait_loadcnt 0 follows global_inv, and earlier stores are waited for before global_wb (LLVM PR #175865).
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @hand_over(ptr addrspace(1) %data, ptr addrspace(1) %flag) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %ready = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %value = load i32, ptr addrspace(1) %slot
  %sum = add i32 %value, %ready
  store i32 %sum, ptr addrspace(1) %slot
  store atomic i32 2, ptr addrspace(1) %flag syncscope("agent") release, align 4
  ret void
}

attributes #0 = { "target-cpu"="gfx1250" }
