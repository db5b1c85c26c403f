; Command: mirtools compile -mcpu=gfx950 unlike_mfmas_one_accumulator.ll -o out.s
; Right result: at least 5 wait states (the figure of LLVM PR 218363, still open) between a 16x16x32 MFMA and a 16x16x16 MFMA on the same accumulator.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k48(ptr addrspace(1) %out, ptr addrspace(3) %lds, i32 %n, float %s) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %s0 = insertelement <4 x float> poison, float %s, i32 0
  %sv = shufflevector <4 x float> %s0, <4 x float> poison, <4 x i32> zeroinitializer
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %k1, %loop ]
  %c0_0 = phi <4 x float> [ zeroinitializer, %entry ], [ %d0_0, %loop ]
  %c0_1 = phi <4 x float> [ zeroinitializer, %entry ], [ %d0_1, %loop ]
  %c1_0 = phi <4 x float> [ zeroinitializer, %entry ], [ %d1_0, %loop ]
  %c1_1 = phi <4 x float> [ zeroinitializer, %entry ], [ %d1_1, %loop ]
  %x = add i32 %k, %t
  %p = getelementptr <8 x half>, ptr addrspace(3) %lds, i32 %x
  %pa0 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 0
  %a0 = load <8 x half>, ptr addrspace(3) %pa0
  %pa1 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 64
  %a1 = load <8 x half>, ptr addrspace(3) %pa1
  %pb0 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 1024
  %b0 = load <8 x half>, ptr addrspace(3) %pb0
  %pb1 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 1088
  %b1 = load <8 x half>, ptr addrspace(3) %pb1
  %m0_0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a0, <8 x half> %b0, <4 x float> %c0_0, i32 0, i32 0, i32 0)
  %m0_1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a0, <8 x half> %b1, <4 x float> %c0_1, i32 0, i32 0, i32 0)
  %m1_0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a1, <8 x half> %b0, <4 x float> %c1_0, i32 0, i32 0, i32 0)
  %m1_1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x32.f16(<8 x half> %a1, <8 x half> %b1, <4 x float> %c1_1, i32 0, i32 0, i32 0)
  %qa0 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 2048
  %ta0 = load <4 x half>, ptr addrspace(3) %qa0
  %qa1 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 2112
  %ta1 = load <4 x half>, ptr addrspace(3) %qa1
  %qb0 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 3072
  %tb0 = load <4 x half>, ptr addrspace(3) %qb0
  %qb1 = getelementptr inbounds <8 x half>, ptr addrspace(3) %p, i32 3136
  %tb1 = load <4 x half>, ptr addrspace(3) %qb1
  %d0_0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %ta0, <4 x half> %tb0, <4 x float> %m0_0, i32 0, i32 0, i32 0)
  %d0_1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %ta0, <4 x half> %tb1, <4 x float> %m0_1, i32 0, i32 0, i32 0)
  %d1_0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %ta1, <4 x half> %tb0, <4 x float> %m1_0, i32 0, i32 0, i32 0)
  %d1_1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %ta1, <4 x half> %tb1, <4 x float> %m1_1, i32 0, i32 0, i32 0)
  %k1 = add i32 %k, 64
  %go = icmp slt i32 %k1, %n
  br i1 %go, label %loop, label %done
done:
  %o = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %t
  %o0 = getelementptr <4 x float>, ptr addrspace(1) %o, i32 0
  store <4 x float> %d0_0, ptr addrspace(1) %o0
  %o1 = getelementptr <4 x float>, ptr addrspace(1) %o, i32 256
  store <4 x float> %d0_1, ptr addrspace(1) %o1
  %o2 = getelementptr <4 x float>, ptr addrspace(1) %o, i32 512
  store <4 x float> %d1_0, ptr addrspace(1) %o2
  %o3 = getelementptr <4 x float>, ptr addrspace(1) %o, i32 768
  store <4 x float> %d1_1, ptr addrspace(1) %o3
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="256,256" "amdgpu-agpr-alloc"="0" }
