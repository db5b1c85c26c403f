	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
	.amdhsa_code_object_version 6
	.text
	.protected	k                       ; -- Begin function k
	.globl	k
	.p2align	8
	.type	k,@function
k:                                      ; @k
; %bb.0:
	s_load_dwordx2 s[2:3], s[0:1], 0x10
	v_mov_b32_e32 v67, 0
	v_lshlrev_b32_e32 v1, 4, v0
	s_waitcnt lgkmcnt(0)
	s_load_dword s8, s[2:3], 0xfc
	s_load_dwordx4 s[4:7], s[0:1], 0x0
	s_nop 0
	s_load_dword s0, s[0:1], 0x18
	s_waitcnt lgkmcnt(0)
	s_and_b32 s8, s8, 1
	v_add_lshl_u32 v66, s8, v0, 4
	v_lshl_add_u64 v[2:3], s[4:5], 0, v[66:67]
	v_add_co_u32_e32 v2, vcc, 0x1000, v2
	global_load_dwordx4 v[4:7], v66, s[4:5]
	global_load_dwordx4 v[8:11], v66, s[4:5] offset:2048
	v_addc_co_u32_e32 v3, vcc, 0, v3, vcc
	global_load_dwordx4 v[12:15], v[2:3], off
	global_load_dwordx4 v[16:19], v[2:3], off offset:2048
	s_cmp_lt_i32 s0, 1
	s_waitcnt vmcnt(3)
	ds_write_b128 v1, v[4:7]
	s_waitcnt vmcnt(2)
	ds_write_b128 v1, v[8:11] offset:2048
	s_waitcnt vmcnt(1)
	ds_write_b128 v1, v[12:15] offset:4096
	s_waitcnt vmcnt(0)
	ds_write_b128 v1, v[16:19] offset:6144
	s_waitcnt lgkmcnt(0)
	s_barrier
	s_cbranch_scc1 .LBB0_3
; %bb.1:
	v_xor_b32_e32 v2, 64, v0
	v_lshlrev_b32_e32 v70, 4, v2
	v_or_b32_e32 v68, 0x380, v0
	v_mov_b32_e32 v51, 0
	v_mov_b32_e32 v52, 0
	v_mov_b32_e32 v53, 0
	v_mov_b32_e32 v54, 0
	v_mov_b32_e32 v55, 0
	v_mov_b32_e32 v56, 0
	v_mov_b32_e32 v57, 0
	v_mov_b32_e32 v58, 0
	v_mov_b32_e32 v59, 0
	v_mov_b32_e32 v60, 0
	v_mov_b32_e32 v61, 0
	v_mov_b32_e32 v62, 0
	v_mov_b32_e32 v63, 0
	v_mov_b32_e32 v64, 0
	v_mov_b32_e32 v65, 0
	v_mov_b32_e32 v34, 0
	v_mov_b32_e32 v35, 0
	v_mov_b32_e32 v36, 0
	v_mov_b32_e32 v37, 0
	v_mov_b32_e32 v42, 0
	v_mov_b32_e32 v43, 0
	v_mov_b32_e32 v44, 0
	v_mov_b32_e32 v45, 0
	v_mov_b32_e32 v46, 0
	v_mov_b32_e32 v47, 0
	v_mov_b32_e32 v48, 0
	v_mov_b32_e32 v49, 0
	v_mov_b32_e32 v38, 0
	v_mov_b32_e32 v39, 0
	v_mov_b32_e32 v40, 0
	v_mov_b32_e32 v41, 0
	v_mov_b32_e32 v50, v67
.LBB0_2:                                ; =>This Inner Loop Header: Depth=1
	v_add_u32_e32 v66, 0xfffffe80, v68
	v_mov_b32_e32 v69, v67
	v_lshl_add_u64 v[2:3], v[68:69], 4, s[4:5]
	global_load_dwordx4 v[76:79], v[2:3], off
	v_lshl_add_u64 v[4:5], v[66:67], 4, s[4:5]
	v_add_u32_e32 v66, 0xffffff00, v68
	global_load_dwordx4 v[72:75], v[4:5], off
	v_lshl_add_u64 v[6:7], v[66:67], 4, s[4:5]
	global_load_dwordx4 v[80:83], v[6:7], off
	v_add_u32_e32 v66, 0xffffff80, v68
	v_lshl_add_u64 v[18:19], v[66:67], 4, s[4:5]
	global_load_dwordx4 v[84:87], v[18:19], off
	s_barrier
	ds_read_b128 v[96:99], v70 offset:4096
	s_add_i32 s0, s0, -1
	ds_read_b128 v[92:95], v70
	ds_read_b128 v[88:91], v70 offset:6144
	ds_read_b128 v[100:103], v70 offset:2048
	s_waitcnt lgkmcnt(2)
	v_mfma_f32_32x32x16_f16 v[18:33], v[92:95], v[96:99], 0
	s_waitcnt lgkmcnt(1)
	v_mfma_f32_32x32x16_f16 v[18:33], v[92:95], v[88:91], v[18:33]
	s_waitcnt lgkmcnt(0)
	s_barrier
	s_load_dword s8, s[2:3], 0x0
	s_waitcnt lgkmcnt(0)
	s_nop 7
	v_pk_fma_f32 v[62:63], v[30:31], s[8:9], v[62:63] op_sel_hi:[1,0,1]
	v_mfma_f32_32x32x16_f16 v[2:17], v[100:103], v[96:99], 0
	v_mfma_f32_32x32x16_f16 v[2:17], v[100:103], v[88:91], v[2:17]
	v_fma_f32 v52, v20, s8, v52
	v_fma_f32 v53, v21, s8, v53
	v_fma_f32 v50, v18, s8, v50
	v_fma_f32 v51, v19, s8, v51
	v_fma_f32 v60, v28, s8, v60
	v_fma_f32 v61, v29, s8, v61
	v_pk_fma_f32 v[54:55], v[22:23], s[8:9], v[54:55] op_sel_hi:[1,0,1]
	s_nop 4
	v_pk_fma_f32 v[40:41], v[16:17], s[8:9], v[40:41] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[38:39], v[14:15], s[8:9], v[38:39] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[46:47], v[10:11], s[8:9], v[46:47] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[48:49], v[12:13], s[8:9], v[48:49] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[34:35], v[2:3], s[8:9], v[34:35] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[56:57], v[24:25], s[8:9], v[56:57] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[44:45], v[8:9], s[8:9], v[44:45] op_sel_hi:[1,0,1]
	s_add_u32 s2, s2, 4
	s_addc_u32 s3, s3, 0
	v_pk_fma_f32 v[64:65], v[32:33], s[8:9], v[64:65] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[42:43], v[6:7], s[8:9], v[42:43] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[36:37], v[4:5], s[8:9], v[36:37] op_sel_hi:[1,0,1]
	v_pk_fma_f32 v[58:59], v[26:27], s[8:9], v[58:59] op_sel_hi:[1,0,1]
	v_add_u32_e32 v68, 0x200, v68
	s_cmp_lg_u32 s0, 0
	s_waitcnt vmcnt(2)
	ds_write_b128 v1, v[72:75]
	ds_write_b128 v1, v[76:79] offset:6144
	s_waitcnt vmcnt(1)
	ds_write_b128 v1, v[80:83] offset:2048
	s_waitcnt vmcnt(0)
	ds_write_b128 v1, v[84:87] offset:4096
	s_cbranch_scc1 .LBB0_2
	s_branch .LBB0_4
.LBB0_3:
	v_mov_b64_e32 v[34:35], 0
	v_mov_b64_e32 v[36:37], 0
	v_mov_b64_e32 v[42:43], 0
	v_mov_b64_e32 v[44:45], 0
	v_mov_b64_e32 v[46:47], 0
	v_mov_b64_e32 v[48:49], 0
	v_mov_b64_e32 v[38:39], 0
	v_mov_b64_e32 v[40:41], 0
	v_mov_b64_e32 v[50:51], 0
	v_mov_b64_e32 v[52:53], 0
	v_mov_b64_e32 v[54:55], 0
	v_mov_b64_e32 v[56:57], 0
	v_mov_b64_e32 v[58:59], 0
	v_mov_b64_e32 v[60:61], 0
	v_mov_b64_e32 v[62:63], 0
	v_mov_b64_e32 v[64:65], 0
.LBB0_4:
	v_lshlrev_b32_e32 v0, 6, v0
	v_mov_b32_e32 v1, 0
	v_lshl_add_u64 v[2:3], s[6:7], 0, v[0:1]
	s_mov_b64 s[0:1], 0x2000
	global_store_dwordx4 v0, v[50:53], s[6:7]
	global_store_dwordx4 v0, v[54:57], s[6:7] offset:16
	global_store_dwordx4 v0, v[58:61], s[6:7] offset:32
	global_store_dwordx4 v0, v[62:65], s[6:7] offset:48
	v_lshl_add_u64 v[0:1], v[2:3], 0, s[0:1]
	v_add_co_u32_e32 v2, vcc, 0x2000, v2
	global_store_dwordx4 v[0:1], v[42:45], off offset:16
	global_store_dwordx4 v[0:1], v[46:49], off offset:32
	v_addc_co_u32_e32 v3, vcc, 0, v3, vcc
	global_store_dwordx4 v[2:3], v[34:37], off
	global_store_dwordx4 v[0:1], v[38:41], off offset:48
	s_endpgm
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel k
		.amdhsa_group_segment_fixed_size 8192
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 28
		.amdhsa_user_sgpr_count 2
		.amdhsa_user_sgpr_dispatch_ptr 0
		.amdhsa_user_sgpr_queue_ptr 0
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 0
		.amdhsa_user_sgpr_kernarg_preload_length 0
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_enable_private_segment 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 0
		.amdhsa_system_sgpr_workgroup_id_z 0
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 0
		.amdhsa_next_free_vgpr 104
		.amdhsa_next_free_sgpr 10
		.amdhsa_accum_offset 104
		.amdhsa_reserve_vcc 1
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
.Lfunc_end0:
	.size	k, .Lfunc_end0-k
                                        ; -- End function
	.set k.num_vgpr, 104
	.set k.num_agpr, 0
	.set k.numbered_sgpr, 10
	.set k.num_named_barrier, 0
	.set k.private_seg_size, 0
	.set k.uses_vcc, 1
	.set k.uses_flat_scratch, 0
	.set k.has_dyn_sized_stack, 0
	.set k.has_recursion, 0
	.set k.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
; Kernel info:
; codeLenInByte = 924
; TotalNumSgprs: 16
; NumVgprs: 104
; NumAgprs: 0
; TotalNumVgprs: 104
; ScratchSize: 0
; MemoryBound: 0
; FloatMode: 240
; IeeeMode: 1
; LDSByteSize: 8192 bytes/workgroup (compile time only)
; SGPRBlocks: 1
; VGPRBlocks: 12
; NumSGPRsForWavesPerEU: 16
; NumVGPRsForWavesPerEU: 104
; AccumOffset: 104
; Occupancy: 4
; WaveLimiterHint : 1
; COMPUTE_PGM_RSRC2:SCRATCH_EN: 0
; COMPUTE_PGM_RSRC2:USER_SGPR: 2
; COMPUTE_PGM_RSRC2:TRAP_HANDLER: 0
; COMPUTE_PGM_RSRC2:TGID_X_EN: 1
; COMPUTE_PGM_RSRC2:TGID_Y_EN: 0
; COMPUTE_PGM_RSRC2:TGID_Z_EN: 0
; COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT: 0
; COMPUTE_PGM_RSRC3_GFX90A:ACCUM_OFFSET: 25
; COMPUTE_PGM_RSRC3_GFX90A:TG_SPLIT: 0
	.text
	.p2alignl 6, 3212836864
	.fill 256, 4, 3212836864
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 0
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 0
	.set amdgpu.max_num_named_barrier, 0
	.text
	.ident	"Debian clang version 22.1.8 (1~deb12u1)"
	.section	".note.GNU-stack","",@progbits
	.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .actual_access:  read_only
        .address_space:  global
        .is_const:       true
        .is_restrict:    true
        .offset:         0
        .size:           8
        .type_name:      'frag*'
        .value_kind:     global_buffer
      - .actual_access:  write_only
        .address_space:  global
        .is_restrict:    true
        .offset:         8
        .size:           8
        .type_name:      'tile*'
        .value_kind:     global_buffer
      - .address_space:  constant
        .is_const:       true
        .offset:         16
        .size:           8
        .type_name:      'float*'
        .value_kind:     global_buffer
      - .offset:         24
        .size:           4
        .type_name:      int
        .value_kind:     by_value
    .group_segment_fixed_size: 8192
    .kernarg_segment_align: 8
    .kernarg_segment_size: 28
    .language:       OpenCL C
    .language_version:
      - 2
      - 0
    .max_flat_workgroup_size: 128
    .name:           k
    .private_segment_fixed_size: 0
    .reqd_workgroup_size:
      - 128
      - 1
      - 1
    .sgpr_count:     16
    .sgpr_spill_count: 0
    .symbol:         k.kd
    .uses_dynamic_stack: false
    .vgpr_count:     104
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.target:   amdgcn-amd-amdhsa--gfx950
amdhsa.version:
  - 1
  - 2
...

	.end_amdgpu_metadata
