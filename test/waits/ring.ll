; RUN: mirtools compile -mcpu=gfx950 %s -o - | filecheck %s
; CHECK:     Loop Header
; CHECK-NOT: vmcnt(0)
; CHECK:     vmcnt(2)
; CHECK-NOT: vmcnt(0)
; CHECK:     vmcnt(2)
; CHECK-NOT: vmcnt(0)
; CHECK:     vmcnt(2)
; CHECK-NOT: vmcnt(0)
; CHECK:     s_cbranch

; Right result: the three vmcnt(2) that were written stay, since each read is of another slot than the two copies in flight; at least a remark.
target triple = "amdgcn-amd-amdhsa"
@ring = internal addrspace(3) global [3072 x i8] poison, align 16
define amdgpu_kernel void @three_slots(ptr addrspace(8) %src, ptr addrspace(1) %out, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %o = shl i32 %t, 4
  %s1 = getelementptr i8, ptr addrspace(3) @ring, i32 1024
  %s2 = getelementptr i8, ptr addrspace(3) @ring, i32 2048
  %r0 = getelementptr i8, ptr addrspace(3) @ring, i32 %o
  %r1 = getelementptr i8, ptr addrspace(3) %s1, i32 %o
  %r2 = getelementptr i8, ptr addrspace(3) %s2, i32 %o
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %src, ptr addrspace(3) @ring, i32 16, i32 %o, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %src, ptr addrspace(3) %s1, i32 16, i32 %o, i32 1024, i32 0, i32 0)
  br label %loop
loop:
  %k = phi i32 [ 2048, %entry ], [ %k3, %loop ]
  %c = phi <4 x float> [ zeroinitializer, %entry ], [ %c2, %loop ]
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %src, ptr addrspace(3) %s2, i32 16, i32 %o, i32 %k, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 3954) ; vmcnt(2)
  %a0 = load <8 x half>, ptr addrspace(3) %r0
  %c0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a0, <8 x half> %a0, <4 x float> %c, i32 0, i32 0, i32 0)
  %k1 = add i32 %k, 1024
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %src, ptr addrspace(3) @ring, i32 16, i32 %o, i32 %k1, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 3954)
  %a1 = load <8 x half>, ptr addrspace(3) %r1
  %c1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a1, <8 x half> %a1, <4 x float> %c0, i32 0, i32 0, i32 0)
  %k2 = add i32 %k, 2048
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %src, ptr addrspace(3) %s1, i32 16, i32 %o, i32 %k2, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 3954)
  %a2 = load <8 x half>, ptr addrspace(3) %r2
  %c2 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a2, <8 x half> %a2, <4 x float> %c1, i32 0, i32 0, i32 0)
  %k3 = add i32 %k, 3072
  %go = icmp slt i32 %k3, %n
  br i1 %go, label %loop, label %done
done:
  %q = getelementptr i8, ptr addrspace(1) %out, i32 %o
  store <4 x float> %c2, ptr addrspace(1) %q
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "amdgpu-agpr-alloc"="0" }
