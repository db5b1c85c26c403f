; RUN: mirtools opt -run-pass=amdgpu-lower %s | filecheck %s
; RUN: mirtools opt %s | filecheck %s --check-prefix=LIFTED
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; LIFTED-LABEL: name: explained
; LIFTED:      V_READFIRSTLANE_B32
; LIFTED-NEXT: S_MOV_B32
; LIFTED-NEXT: V_ADD_U32
; CHECK-LABEL: name: explained
; CHECK:       S_MOV_B32
; CHECK-NEXT:  S_NOP 0
; CHECK-NEXT:  V_ADD_U32
explained:
	v_readfirstlane_b32 s0, v0
	s_mov_b32 s1, 0
	s_nop 0
	v_add_u32 v1, s0, v0
	s_endpgm

; LIFTED-LABEL: name: one_too_long
; LIFTED:      V_READFIRSTLANE_B32
; LIFTED-NEXT: SCHED_BARRIER 0
; LIFTED-NEXT: S_MOV_B32
; LIFTED-NEXT: SCHED_BARRIER 0
; LIFTED-NEXT: S_NOP 1
; LIFTED-NEXT: SCHED_BARRIER 0
; LIFTED-NEXT: V_ADD_U32
; LIFTED-NEXT: SCHED_BARRIER 0
; LIFTED-NEXT: V_MOV_B32
; LIFTED-NEXT: V_MOV_B32
one_too_long:
	v_readfirstlane_b32 s0, v0
	s_mov_b32 s1, 0
	s_nop 1
	v_add_u32 v1, s0, v0
	v_mov_b32 v2, 0
	v_mov_b32 v3, 0
	s_endpgm

; The first nop counts towards the MFMA's distance, but that is not why it stands there.
; LIFTED-LABEL: name: inside_a_distance
; LIFTED:      S_NOP 0
; LIFTED-NOT:  S_NOP
; LIFTED:      V_ACCVGPR_READ
inside_a_distance:
	v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], 0
	s_nop 0
	v_mov_b32 v9, 0
	s_nop 5
	v_accvgpr_read_b32 v8, a0
	s_endpgm

; llc wrote the first nop before it had written the second, which made it needless.
; LIFTED-LABEL: name: padded_in_layout_order
; LIFTED-NOT:  S_NOP
; LIFTED:      S_ENDPGM
padded_in_layout_order:
.L0:
	s_nop 5
	v_accvgpr_read_b32 v8, a0
	v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], 0
	s_nop 7
	v_accvgpr_read_b32 v9, a1
	s_cbranch_scc1 .L0
	s_endpgm

; LIFTED-LABEL: name: spill
; LIFTED:      SCRATCH_STORE
; LIFTED-NEXT: SCRATCH_STORE
; LIFTED:      S_NOP 0
spill:
	scratch_store_dword off, v0, off
	s_nop 0
	scratch_store_dword off, v1, off offset:4
	s_branch .L3
.L3:
	global_store_dword v2, v0, s[0:1]
	s_nop 0
	global_store_dword v2, v1, s[0:1] offset:4
	s_endpgm

; CHECK-LABEL: name: only_on_the_way_in
; CHECK:       V_MOV_B32
; CHECK-NEXT:  S_NOP 1
; CHECK:       bb.1
; CHECK-NOT:   S_NOP
; CHECK:       S_ENDPGM
only_on_the_way_in:
	v_mov_b32 v0, 0
.L1:
	v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]
	s_cbranch_scc1 .L1
	s_endpgm

; CHECK-LABEL: name: on_every_trip
; CHECK:       S_NOP 0
; CHECK:       bb.1
; CHECK:       S_NOP 0
; CHECK-NEXT:  V_MFMA
on_every_trip:
	v_mov_b32 v0, 0
.L2:
	v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]
	v_mov_b32 v0, 1
	s_cbranch_scc1 .L2
	s_endpgm

; CHECK-LABEL: name: replayed_run
; CHECK:       GLOBAL_LOAD_DWORD
; CHECK-NEXT:  GLOBAL_LOAD_DWORD
; CHECK-NEXT:  S_NOP 0
; CHECK-NEXT:  $vgpr0 = GLOBAL_LOAD_DWORD
replayed_run:
	global_load_dword v1, v0, s[0:1]
	global_load_dword v2, v4, s[0:1]
	global_load_dword v0, v4, s[0:1]
	s_endpgm

; CHECK-LABEL: name: vskip
; CHECK:       S_SETREG_IMM32_B32
; CHECK-NEXT:  V_MOV_B32
; CHECK:       S_SETREG_IMM32_B32
; CHECK-NEXT:  S_NOP 1
vskip:
	s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 28), 0
	v_mov_b32 v0, 0
	v_mov_b32 v1, 0
	s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 0
	v_mov_b32 v2, 0
	s_endpgm

; CHECK-LABEL: name: op_sel
; CHECK:       $vgpr0_vgpr1 = {{.*}}V_PK_MUL_F32 12, $vgpr4_vgpr5, 9, $vgpr2_vgpr3
; CHECK-NEXT:  $vgpr6_vgpr7 = {{.*}}V_PK_MUL_F32 12, $vgpr2_vgpr3, 12, $vgpr4_vgpr5
; CHECK-NEXT:  $vgpr8 = {{.*}}V_FMA_F32_e64 0, $vgpr2, 0, $vgpr4, 0, $vgpr11
; CHECK-NEXT:  $vgpr9 = {{.*}}V_FMA_F32_e64 0, $vgpr3, 0, $vgpr5, 0, $vgpr11
op_sel:
	v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel:[0,1] neg_lo:[1,0]
	v_pk_mul_f32 v[6:7], v[2:3], v[4:5] op_sel:[1,1]
	v_pk_fma_f32 v[8:9], v[2:3], v[4:5], v[10:11] op_sel:[0,0,1]
	s_endpgm
