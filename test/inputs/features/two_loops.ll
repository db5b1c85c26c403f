; Two kernels with a loop each, and a function that one of them calls.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @first(ptr addrspace(1) %data, i32 %count) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
  %offset = add i32 %index, %lane
  %address = getelementptr float, ptr addrspace(1) %data, i32 %offset
  %value = load float, ptr addrspace(1) %address
  %total = fadd float %sum, %value
  %next = add i32 %index, 64
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  store float %total, ptr addrspace(1) %address
  ret void
}

define internal float @square(float %value) noinline {
  %result = fmul float %value, %value
  ret float %result
}

define amdgpu_kernel void @second(ptr addrspace(1) %data, i32 %count, float %seed) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %power = phi float [ %seed, %entry ], [ %product, %loop ]
  %product = fmul float %power, %seed
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  %squared = call float @square(float %product)
  store float %squared, ptr addrspace(1) %data
  ret void
}
