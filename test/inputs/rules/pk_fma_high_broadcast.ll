; Command: mirtools compile -mcpu=gfx950 pk_fma_high_broadcast.ll -o out.s
; Right result: v_pk_fma_f32 with op_sel:[0,1,0] is split or warned of (one team reports that hardware gets it wrong).
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr [3 x <2 x float>], ptr addrspace(1) %p, i32 %t
  %q1 = getelementptr <2 x float>, ptr addrspace(1) %q, i32 1
  %q2 = getelementptr <2 x float>, ptr addrspace(1) %q, i32 2
  %a = load volatile <2 x float>, ptr addrspace(1) %q
  %b = load volatile <2 x float>, ptr addrspace(1) %q1
  %c = load volatile <2 x float>, ptr addrspace(1) %q2
  %h = shufflevector <2 x float> %b, <2 x float> poison, <2 x i32> <i32 1, i32 1>
  %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %a, <2 x float> %h, <2 x float> %c)
  store <2 x float> %r, ptr addrspace(1) %q
  ret void
}
