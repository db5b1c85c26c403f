; Only the first wave does the last MFMA, but llc 22 drops the branch around it. From AGPRs the
; result is copied under EXEC. With -amdgpu-mfma-vgpr-form the other waves get it too.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @first_wave_only(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %trips) #0 {
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %a = load <4 x half>, ptr addrspace(1) %in
  br label %loop

loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %acc = phi <4 x float> [zeroinitializer, %entry], [%product, %loop]
  %scaled = fmul <4 x float> %acc, splat (float 0.5)
  %product = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %scaled, i32 0, i32 0, i32 0)
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %trips
  br i1 %more, label %loop, label %after

after:
  %sum = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %product, i32 0, i32 0, i32 0)
  %is_first = icmp ult i32 %thread, 64
  br i1 %is_first, label %first, label %end

first:
  %extra = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %sum, i32 0, i32 0, i32 0)
  br label %end

end:
  %result = phi <4 x float> [%sum, %after], [%extra, %first]
  %place = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %thread
  store <4 x float> %result, ptr addrspace(1) %place
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="128,128" }
