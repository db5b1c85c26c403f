; RUN: mirtools opt -run-pass=amdgpu-lower %s | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; CHECK-LABEL: name: neighbours_pair
; CHECK:       $vgpr0, $vgpr1 = {{.*}}V_DUAL_ADD_F32_e32_X_MOV_B32_e32_gfx1250 $vgpr2, $vgpr3, 4660
; CHECK-NEXT:  $vgpr4, $vgpr6 = {{.*}}V_DUAL_MUL_F32_e32_X_BITOP2_B32_e64_e96_gfx1250 {{.*}}, 84,
neighbours_pair:
	v_add_f32 v0, v2, v3
	v_mov_b32 v1, 0x1234
	v_mul_f32 v4, -v8, v9
	v_or_b32 v6, v10, v11
	s_endpgm

; CHECK-LABEL: name: commuted_to_pair
; CHECK:       V_DUAL_ADD_F32_e32_X_MUL_F32_e32_gfx1250 $vgpr4, $vgpr5, $vgpr9, $vgpr8
commuted_to_pair:
	v_add_f32 v0, v4, v5
	v_mul_f32 v1, v8, v9
	s_endpgm

; CHECK-LABEL: name: no_pair
; CHECK-NOT:   V_DUAL
; CHECK:       S_ENDPGM
no_pair:
	v_mov_b32 v0, v4
	v_mov_b32 v1, v0             ; reads the result
	s_mov_b32 s0, 0
	v_mov_b32 v2, 0x1234
	v_mov_b32 v3, 0x1235         ; two literals
	s_mov_b32 s0, 0
	v_add_f32 v6, |v4|, v5       ; no room for abs
	v_mov_b32 v7, 0
	s_mov_b32 s0, 0
	v_add_f32 v8, v4, v5 clamp
	v_mov_b32 v9, 0
	s_mov_b32 s0, 0
	v_add_f32 v10, v4, v8        ; every source in one bank
	v_add_f32 v11, v12, v16
	s_mov_b32 s0, 0
	v_mov_b32 v12, 0
	s_set_vgpr_msb 0x40
	v_mov_b32 v1 /*v257*/, 0     ; another group
	s_endpgm

; CHECK-LABEL: name: no_pair_across_phases
; CHECK-NOT:   V_DUAL
; CHECK:       S_ENDPGM
no_pair_across_phases:
	v_mov_b32 v0, 0
	; sched_barrier mask(0x00000000)
	v_mov_b32 v1, 0
	s_endpgm

; CHECK-LABEL: name: clauses
; CHECK:       S_CLAUSE 1
; CHECK-NEXT:  $vgpr1 = GLOBAL_LOAD
; CHECK-NEXT:  $vgpr2 = GLOBAL_LOAD
; CHECK-NEXT:  $vgpr3 = GLOBAL_LOAD
; CHECK-NEXT:  GLOBAL_STORE
; CHECK-NEXT:  S_CLAUSE 1
; CHECK-NEXT:  $vgpr4 = GLOBAL_LOAD
clauses:
	global_load_b32 v1, v0, s[0:1]
	global_load_b32 v2, v0, s[0:1] offset:4
	global_load_b32 v3, v0, s[2:3]
	global_store_b32 v0, v0, s[2:3]
	s_clause 0x1
	global_load_b32 v4, v[8:9], off
	global_load_b32 v5, v[10:11], off
	s_endpgm

; CHECK-LABEL: name: no_switch_in_the_entry_sequence
; CHECK-NOT:   S_SET_VGPR_MSB
; CHECK:       GLOBAL_PREFETCH_B8_SADDR
; CHECK:       S_SET_VGPR_MSB 64
no_switch_in_the_entry_sequence:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
	s_mov_b64 s[64:65], 0
	v_nop
	global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE
	s_set_vgpr_msb 0x40
	v_and_b32_e32 v1 /*v257*/, 31, v0
	s_endpgm

; CHECK-LABEL: name: nothing_enters_a_relative_address
; CHECK:       S_GETPC_B64 {
; CHECK-NEXT:  S_ADD_U64 $sgpr0_sgpr1, &"table@rel64+4"
; CHECK-NEXT:  }
nothing_enters_a_relative_address:
	s_get_pc_i64 s[0:1]
	s_add_nc_u64 s[0:1], s[0:1], table@rel64+4
	s_load_b32 s2, s[0:1], 0x0
	s_endpgm
