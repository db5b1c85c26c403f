target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr <4 x float>, ptr addrspace(1) %p, i32 %t
  %a = load <4 x i32>, ptr addrspace(1) %q
  %x = call <4 x float> asm sideeffect "v_mfma_f32_16x16x32_f16 $0, $1, $1, 0", "=a,v"(<4 x i32> %a)
  %y = fmul <4 x float> %x, %x
  store <4 x float> %y, ptr addrspace(1) %q
  ret void
}
