target triple = "amdgcn-amd-amdhsa"
@ring = internal addrspace(3) global [512 x i32] poison, align 16
define amdgpu_kernel void @pass_round(i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %u = xor i32 %t, 64
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i1, %loop ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %half = and i32 %i, 256
  %other = xor i32 %half, 256
  %ri = or i32 %half, %u
  %wi = or i32 %other, %t
  %rp = getelementptr i32, ptr addrspace(3) @ring, i32 %ri
  %wp = getelementptr i32, ptr addrspace(3) @ring, i32 %wi
  %v = load i32, ptr addrspace(3) %rp
  %w = add i32 %v, %t
  store i32 %w, ptr addrspace(3) %wp
  %i1 = add i32 %i, 256
  %go = icmp ult i32 %i1, 25600
  br i1 %go, label %loop, label %done
done:
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
