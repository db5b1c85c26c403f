; RUN: mirtools opt -run-pass=amdgpu-lower %s | filecheck %s
; RUN: not mirtools lint %s | filecheck %s --check-prefix=LINT
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; LINT: error: @swap_after_cmpx: {{.*}} [lane-spacing]
; CHECK-LABEL: name: swap_after_cmpx
; CHECK:       $vgpr3 = V_MOV_B32_e32 $vgpr3
; CHECK:       V_PERMLANE16_SWAP
; CHECK-NOT:   V_MOV_B32
; CHECK:       V_PERMLANE16_SWAP
swap_after_cmpx:
	v_cmpx_eq_u32 v0, v1
	v_permlane16_swap_b32 v2, v3
	v_permlane16_swap_b32 v4, v5
	s_endpgm

; LINT: warning: @lookup: {{.*}} [perm-pk16]
; LINT-NEXT: s_mov_b32 s0, 0
; CHECK-LABEL: name: lookup
; CHECK:       V_PERM_PK16
; CHECK-NEXT:  V_NOP
; CHECK:       V_PERM_PK16
; CHECK-NEXT:  V_MOV_B32
lookup:
	v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]
	s_mov_b32 s0, 0
	v_perm_pk16_b4_u4 v[6:7], v2, v3, v[4:5]
	v_mov_b32 v8, 0
	s_endpgm

; LINT: error: @status: needs s_wait_alu 0 directly before it [status-read]
; LINT: error: @status: {{.*}} [scratch-base]
; CHECK-LABEL: name: status
; CHECK-NOT:   S_WAITCNT_DEPCTR
; CHECK:       $sgpr0 = S_GETREG_B32
; CHECK-NEXT:  S_WAITCNT_DEPCTR 0
; CHECK-NEXT:  $sgpr102 = S_GETREG_B32
; CHECK-NEXT:  $sgpr2 = S_MOV_B32 $src_flat_scratch_base_hi
; CHECK-NEXT:  S_WAITCNT_DEPCTR 61854
; CHECK-NEXT:  $sgpr1 = S_MOV_B32 $src_flat_scratch_base_lo
status:
	s_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE)
	s_getreg_b32 s102, hwreg(HW_REG_WAVE_STATUS)
	s_mov_b32 s2, src_flat_scratch_base_hi
	s_mov_b32 s1, src_flat_scratch_base_lo
	s_endpgm

; LINT: error: @sleeper: may not sleep for ever{{.*}} [endless-sleep]
; CHECK-LABEL: name: sleeper
; CHECK:       S_MONITOR_SLEEP 127
; CHECK-NEXT:  S_MONITOR_SLEEP 5
sleeper:
	s_monitor_sleep 0x8000
	s_monitor_sleep 5
	s_endpgm

; Only the first two are surely wrong. Nothing says which half the last one's author meant.
; LINT-COUNT-2: error: @constants: {{.*}} [bf16-constant]
; LINT: warning: @constants: {{.*}} the low result is computed from 0{{.*}} [bf16-constant]
; CHECK-LABEL: name: constants
; CHECK:       V_PK_ADD_BF16 8, $vgpr9, 12, 16256
; CHECK-NEXT:  V_FMA_MIX_F32_BF16 8, $vgpr9, 12, 16256
; CHECK-NEXT:  V_PK_ADD_BF16 8, $vgpr9, 12, 16256
; CHECK-NEXT:  V_PK_ADD_BF16 8, $vgpr9, 0, 2,
; CHECK-NEXT:  V_FMA_MIX_F32_BF16 8, $vgpr9, 0, 16256
; CHECK-NEXT:  V_PK_ADD_BF16 8, $vgpr9, 8, 16256
constants:
	v_pk_add_bf16 v0, v9, 1.0 op_sel_hi:[1,0]
	v_fma_mix_f32_bf16 v1, v9, 1.0, v8 op_sel_hi:[1,1,0]
	v_pk_add_bf16 v2, v9, 1.0 op_sel:[0,1]
	v_pk_add_bf16 v3, v9, 2 op_sel_hi:[1,0]
	v_fma_mix_f32_bf16 v4, v9, 1.0, v8 op_sel_hi:[1,0,0]
	v_pk_add_bf16 v5, v9, 1.0
	s_endpgm

; LINT: warning: @wide_pairs: beside a 64-bit X, Y misreads v15 {{.*}} [vopd-wide]
; CHECK-LABEL: name: wide_pairs
; CHECK:       = {{.*}}V_DUAL_ADD_F64{{.*}}$vgpr14
; CHECK-NOT:   V_DUAL
; CHECK:       S_ENDPGM
wide_pairs:
	v_dual_add_f64 v[20:21], v[0:1], v[2:3] :: v_dual_add_f32 v22, v14, v8
	s_mov_b32 s0, 0
	v_dual_add_f64 v[4:5], v[0:1], v[2:3] :: v_dual_mov_b32 v6, v15
	s_endpgm

; LINT: warning: @stepping: needs stepping B0 or later: A0 lacks this WMMA (2 lines have it)
; LINT: warning: @stepping: needs stepping B0 or later: A0 lacks block-16 scales [stepping]
; LINT-NEXT: scale_sel:4
; LINT-NEXT: 6 errors, 5 warnings
stepping:
	v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], v[0:7]
	v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], v[0:7]
	v_cvt_scale_pk8_f16_fp4 v[40:43], v44, v46 scale_sel:3
	v_cvt_scale_pk8_f16_fp4 v[40:43], v44, v46 scale_sel:4
	s_endpgm
