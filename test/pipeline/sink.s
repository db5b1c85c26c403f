; RUN: mirtools compile -passes=amdgpu-pipeline-loops --lds-bytes 160000 %s -o - | grep -v '^;' | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; The last MFMAs run an iteration later, beside the barrier and the reads.
; CHECK-LABEL: overlapped:
; CHECK:       s_barrier
; CHECK:       s_cbranch_scc0 [[EPILOGUE:.L.+]]
; CHECK:       .Loverlapped:
; CHECK:       s_barrier
; CHECK:       s_cbranch_scc1 .Loverlapped
; CHECK:       [[EPILOGUE]]:
; CHECK:       v_mfma
; CHECK:       global_store_dwordx4
overlapped:
	s_mov_b32 s0, 9
.Loverlapped:
	s_barrier
	ds_read_b128 v[8:11], v1 offset:0
	ds_read_b128 v[12:15], v1 offset:1024
	ds_read_b128 v[16:19], v1 offset:2048
	ds_read_b128 v[20:23], v1 offset:3072
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 a[0:15], v[8:11], v[12:15], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[8:11], v[12:15], a[16:31]
	v_mfma_f32_32x32x16_f16 a[0:15], v[16:19], v[20:23], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[16:19], v[20:23], a[16:31]
	s_add_i32 s0, s0, -1
	s_cmp_lg_u32 s0, 0
	s_cbranch_scc1 .Loverlapped
	global_store_dwordx4 v0, a[0:3], s[2:3] offset:0
	global_store_dwordx4 v0, a[16:19], s[2:3] offset:16
	s_endpgm

; Each iteration stores its results, so none can wait.
; CHECK-LABEL: stored:
; CHECK:       s_barrier
; CHECK-NOT:   s_barrier
; CHECK:       s_endpgm
stored:
	s_mov_b32 s0, 9
.Lstored:
	s_barrier
	ds_read_b128 v[8:11], v1 offset:0
	ds_read_b128 v[12:15], v1 offset:1024
	ds_read_b128 v[16:19], v1 offset:2048
	ds_read_b128 v[20:23], v1 offset:3072
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 a[0:15], v[8:11], v[12:15], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[8:11], v[12:15], a[16:31]
	v_mfma_f32_32x32x16_f16 a[0:15], v[16:19], v[20:23], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[16:19], v[20:23], a[16:31]
	global_store_dwordx4 v2, a[0:3], s[2:3] offset:0
	global_store_dwordx4 v2, a[16:19], s[2:3] offset:16
	s_add_i32 s0, s0, -1
	s_cmp_lg_u32 s0, 0
	s_cbranch_scc1 .Lstored
	global_store_dwordx4 v0, a[0:3], s[2:3] offset:0
	global_store_dwordx4 v0, a[16:19], s[2:3] offset:16
	s_endpgm

; Its author raised the priority of a phase.
; CHECK-LABEL: phases:
; CHECK:       s_barrier
; CHECK-NOT:   s_barrier
; CHECK:       s_endpgm
phases:
	s_mov_b32 s0, 9
.Lphases:
	s_setprio 1
	s_barrier
	ds_read_b128 v[8:11], v1 offset:0
	ds_read_b128 v[12:15], v1 offset:1024
	ds_read_b128 v[16:19], v1 offset:2048
	ds_read_b128 v[20:23], v1 offset:3072
	s_waitcnt lgkmcnt(0)
	v_mfma_f32_32x32x16_f16 a[0:15], v[8:11], v[12:15], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[8:11], v[12:15], a[16:31]
	v_mfma_f32_32x32x16_f16 a[0:15], v[16:19], v[20:23], a[0:15]
	v_mfma_f32_32x32x16_f16 a[16:31], v[16:19], v[20:23], a[16:31]
	s_add_i32 s0, s0, -1
	s_cmp_lg_u32 s0, 0
	s_cbranch_scc1 .Lphases
	global_store_dwordx4 v0, a[0:3], s[2:3] offset:0
	global_store_dwordx4 v0, a[16:19], s[2:3] offset:16
	s_endpgm

; With the LDS of the launch, one wave has each SIMD.
	.amdgpu_metadata
amdhsa.kernels:
  - .name: overlapped
    .max_flat_workgroup_size: 256
  - .name: stored
    .max_flat_workgroup_size: 256
  - .name: phases
    .max_flat_workgroup_size: 256
	.end_amdgpu_metadata
