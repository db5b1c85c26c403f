; RUN: mirtools compile %s -o - | filecheck %s
; CHECK:      .LBB0_1:
; CHECK:      s_wait_tensorcnt 0xa
; CHECK:      tensor_load_to_lds
; CHECK:      s_cbranch

; Right: s_wait_tensorcnt 10 (or less) lies on every path from one tensor copy to the next (LLVM PR #214885).
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @copies(<4 x i32> inreg %group0, <8 x i32> inreg %group1, i32 inreg %n) #0 {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %moved = insertelement <4 x i32> %group0, i32 %i, i32 1
  call void @llvm.amdgcn.tensor.load.to.lds.d2(<4 x i32> %moved, <8 x i32> %group1, i32 0)
  %next = add i32 %i, 1024
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit

exit:
  call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)
  ret void
}

attributes #0 = { "target-cpu"="gfx1250" }
