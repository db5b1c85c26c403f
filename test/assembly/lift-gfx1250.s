; RUN: mirtools opt %s | filecheck %s
; RUN: mirtools opt %s -amdgpu-lift-keep-phases=false | filecheck %s --check-prefix=FREE
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; CHECK-LABEL: name: encoding_goes
; CHECK:       liveins: $sgpr0, $sgpr1, $vgpr0
; CHECK-NOT:   S_CLAUSE
; CHECK:       $vgpr10_{{.*}} = GLOBAL_LOAD_DWORDX4_SADDR {{.*}} :: (load unknown-size from {{.*}}, addrspace 1)
; CHECK-NEXT:  $vgpr20_{{.*}} = GLOBAL_LOAD_DWORDX4_SADDR
; CHECK-NEXT:  $vgpr259 = nofpexcept V_ADD_F32_e32 $vgpr10, $vgpr20
; CHECK-NEXT:  $vgpr260 = nofpexcept V_MUL_F32_e32 $vgpr259, $vgpr20
; CHECK-NEXT:  S_ENDPGM
encoding_goes:
	s_clause 0x1
	global_load_b128 v[10:13], v0, s[0:1]
	global_load_b128 v[20:23], v0, s[0:1] offset:4
	s_wait_loadcnt 0x0
	s_set_vgpr_msb 0x40
	v_add_f32_e32 v3 /*v259*/, v10, v20
	s_set_vgpr_msb 0x4041
	s_delay_alu instid0(VALU_DEP_1)
	v_mul_f32_e32 v4 /*v260*/, v3 /*v259*/, v20
	s_endpgm

; CHECK-LABEL: name: pairs_split
; CHECK:       $vgpr0 = V_MOV_B32_e32 1
; CHECK-NEXT:  $vgpr1 = V_XOR_B32_e32 $vgpr2, $vgpr3
; CHECK-NEXT:  $vgpr4 = nofpexcept V_ADD_F32_e64 1, $vgpr5, 0, $vgpr6, 0, 0
; CHECK-NEXT:  $vgpr7 = V_CNDMASK_B32_e64 0, $vgpr8, 0, $vgpr9, $sgpr2
pairs_split:
	v_dual_mov_b32 v0, 1 :: v_dual_bitop2_b32 v1, v2, v3 bitop3:0x14
	v_dual_add_f32 v4, -v5, v6 :: v_dual_cndmask_b32 v7, v8, v9, s2
	s_endpgm

; CHECK-LABEL: name: reader_goes_first
; CHECK:       $vgpr3 = V_MOV_B32_e32 $vgpr0
; CHECK-NEXT:  $vgpr0 = V_MOV_B32_e32 $vgpr1
reader_goes_first:
	v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v0
	s_endpgm

; CHECK-LABEL: name: exchange_stays_whole
; CHECK:       $vgpr0, $vgpr1 = V_DUAL_MOV_B32_e32_X_MOV_B32_e32
; CHECK-NEXT:  $vgpr2, $vgpr3 = V_DUAL_MOV_B32_e32_X_BITOP2_B32
exchange_stays_whole:
	v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0
	v_dual_mov_b32 v2, 0 :: v_dual_bitop2_b32 v3, v4, v5 bitop3:0x10
	s_endpgm

; CHECK-LABEL: name: kinds_of_memory
; CHECK:       DS_WRITE_B32{{.*}} :: (store unknown-size, addrspace 3)
; CHECK:       SCRATCH_STORE{{.*}} :: (store unknown-size, addrspace 5)
; CHECK:       FLAT_STORE{{.*}} :: (store unknown-size){{$}}
; CHECK:       GLOBAL_STORE{{.*}} :: (volatile store unknown-size, addrspace 1)
; CHECK:       GLOBAL_ATOMIC{{.*}} :: (volatile load store unknown-size, addrspace 1)
; CHECK:       ASYNC_TO_LDS{{.*}} :: (load unknown-size, addrspace 1), (store unknown-size, addrspace 3)
kinds_of_memory:
	ds_store_b32 v0, v1
	scratch_store_b32 off, v1, s0
	flat_store_b32 v[2:3], v1
	global_store_b32 v[2:3], v1, off scope:SCOPE_DEV
	global_atomic_add_u32 v[2:3], v1, off
	global_load_async_to_lds_b32 v0, v[2:3], off
	s_endpgm

; CHECK-LABEL: name: phases
; CHECK:       $vgpr0 = V_MOV
; CHECK-NEXT:  SCHED_BARRIER 8
; CHECK-NEXT:  SCHED_GROUP_BARRIER 2, 10, 1
; CHECK-NEXT:  $vgpr1 = V_MOV
; CHECK-NEXT:  EH_LABEL &"asm:.p2align 4"
; FREE-LABEL:  name: phases
; FREE:        $vgpr0 = V_MOV
; FREE-NEXT:   $vgpr1 = V_MOV
; FREE-NEXT:   EH_LABEL
phases:
	v_mov_b32 v0, 0
	; sched_barrier mask(0x00000008)
	; sched_group_barrier mask(0x00000002) size(10) SyncID(1)
	v_mov_b32 v1, 0
	.p2align 4
	s_endpgm

; CHECK-LABEL: name: unread_is_fenced
; CHECK:       SCHED_BARRIER 0
; CHECK-NEXT:  inline-asm V_MOV_B32_e32 0
; CHECK-NEXT:  SCHED_BARRIER 0
; CHECK-NEXT:  V_MOV_B32_e32 1, &"asm:future:1"
; CHECK-NEXT:  SCHED_BARRIER 0
; CHECK-NEXT:  V_MOV_B32_dpp
; CHECK-NEXT:  S_ENDPGM
unread_is_fenced:
	;;#ASMSTART
	v_mov_b32 v0, 0
	;;#ASMEND
	v_mov_b32 v1, 1 future:1
	v_mov_b32 v2, v3 dpp8:[7,6,5,4,3,2,1,0]
	s_endpgm
