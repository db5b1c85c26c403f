; Kernels whose metadata says little about their arguments.
target triple = "amdgcn-amd-amdhsa"

%parameters = type { ptr addrspace(1), i32, float, ptr addrspace(1) }

; Pointers, a count and a factor inside one structure.
define amdgpu_kernel void @structure(ptr addrspace(4) byref(%parameters) %given) #0 {
entry:
  %p = load %parameters, ptr addrspace(4) %given
  %x = extractvalue %parameters %p, 0
  %n = extractvalue %parameters %p, 1
  %factor = extractvalue %parameters %p, 2
  %y = extractvalue %parameters %p, 3
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [%thread, %entry], [%next, %loop]
  %from = getelementptr float, ptr addrspace(1) %x, i32 %i
  %to = getelementptr float, ptr addrspace(1) %y, i32 %i
  %value = load float, ptr addrspace(1) %from
  %scaled = fmul float %value, %factor
  store float %scaled, ptr addrspace(1) %to
  %next = add i32 %i, 64
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; A workgroup's row lies between two neighbours in an array of 64-bit offsets.
define amdgpu_kernel void @rows(ptr addrspace(1) noalias %starts, ptr addrspace(1) noalias %x) #0 {
entry:
  %row = call i32 @llvm.amdgcn.workgroup.id.x()
  %at = getelementptr i64, ptr addrspace(1) %starts, i32 %row
  %bounds = load <2 x i64>, ptr addrspace(1) %at, align 8
  %start = extractelement <2 x i64> %bounds, i32 0
  %stop = extractelement <2 x i64> %bounds, i32 1
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %any = icmp slt i64 %start, %stop
  br i1 %any, label %loop, label %end
loop:
  %i = phi i64 [%start, %entry], [%next, %loop]
  %element = getelementptr [64 x float], ptr addrspace(1) %x, i64 %i, i32 %thread
  %value = load float, ptr addrspace(1) %element
  %scaled = fmul float %value, 3.0
  store float %scaled, ptr addrspace(1) %element
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %stop
  br i1 %more, label %loop, label %end
end:
  ret void
}

; A workgroup's buffer comes from a table of pointers.
define amdgpu_kernel void @table(ptr addrspace(1) noalias %pointers) #0 {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr ptr, ptr addrspace(1) %pointers, i32 %group
  %x = load ptr addrspace(1), ptr addrspace(1) %at
  %element = getelementptr float, ptr addrspace(1) %x, i32 %thread
  %value = load float, ptr addrspace(1) %element
  %scaled = fmul float %value, 3.0
  store float %scaled, ptr addrspace(1) %element
  ret void
}

@primes = internal addrspace(4) constant [4 x float] [float 2.0, float 3.0, float 5.0, float 7.0]
@shared = internal addrspace(3) global [64 x float] poison

define internal float @times_prime(ptr %value, i32 %n) noinline {
  %index = and i32 %n, 3
  %at = getelementptr float, ptr addrspace(4) @primes, i32 %index
  %prime = load float, ptr addrspace(4) %at
  %loaded = load float, ptr %value
  %product = fmul float %loaded, %prime
  ret float %product
}

; Odd threads pass their number in LDS, and even ones 100 in scratch.
define amdgpu_kernel void @calls(ptr addrspace(1) %out) #0 {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %private = alloca float, addrspace(5)
  store float 100.0, ptr addrspace(5) %private
  %own = getelementptr float, ptr addrspace(3) @shared, i32 %thread
  %number = uitofp i32 %thread to float
  store float %number, ptr addrspace(3) %own
  %a = addrspacecast ptr addrspace(3) %own to ptr
  %b = addrspacecast ptr addrspace(5) %private to ptr
  %odd = trunc i32 %thread to i1
  %chosen = select i1 %odd, ptr %a, ptr %b
  %result = call float @times_prime(ptr %chosen, i32 %thread)
  %to = getelementptr float, ptr addrspace(1) %out, i32 %thread
  store float %result, ptr addrspace(1) %to
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }
