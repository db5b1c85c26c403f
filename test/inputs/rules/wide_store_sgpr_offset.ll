; Command: mirtools compile -mcpu=gfx950 wide_store_sgpr_offset.ll -o out.s
; Right result: one wait state between buffer_store_dwordx4 with an SGPR offset and a VALU write of its data; lint reports its absence.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @two_scaled_rows(ptr addrspace(8) %r, i32 %row, i32 %row2, float %s) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %o = shl i32 %t, 4
  %x = call <4 x float> @llvm.amdgcn.raw.ptr.buffer.load.v4f32(ptr addrspace(8) %r, i32 %o, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4f32(<4 x float> %x, ptr addrspace(8) %r, i32 %o, i32 %row, i32 0)
  %y = fmul <4 x float> %x, %x
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4f32(<4 x float> %y, ptr addrspace(8) %r, i32 %o, i32 %row2, i32 0)
  ret void
}
