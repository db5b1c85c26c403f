; RUN: mirtools compile %s -o - | filecheck %s
; CHECK:      buffer_wbl2
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CHECK:      global_store_dword

; Right: s_waitcnt vmcnt(0) between buffer_wbl2 and the store that publishes the flag (LLVM PR #178316).
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(1) %data, i32 %id
  store i32 %id, ptr addrspace(1) %slot
  %seen = load volatile i32, ptr addrspace(1) %flag
  store atomic i32 %seen, ptr addrspace(1) %flag syncscope("agent") release, align 4
  ret void
}

attributes #0 = { "target-cpu"="gfx950" }
