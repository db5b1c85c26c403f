; RUN: mirtools opt %s | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; CHECK-LABEL: name: register_wait_goes
; CHECK:       DS_READ_B128
; CHECK-NEXT:  V_ADD_U32
; CHECK-NEXT:  S_ENDPGM
register_wait_goes:
	ds_read_b128 v[4:7], v0
	s_waitcnt lgkmcnt(0)
	v_add_u32 v1, v4, v5
	s_endpgm

; CHECK-LABEL: name: read_still_ends_before_barrier
; CHECK:       DS_READ_B128
; CHECK-NEXT:  V_ADD_U32
; CHECK-NEXT:  SYNC .lds_reads, 0{{$}}
; CHECK-NEXT:  S_BARRIER
read_still_ends_before_barrier:
	ds_read_b128 v[4:7], v0
	s_waitcnt lgkmcnt(0)
	v_add_u32 v1, v4, v5
	s_barrier
	s_endpgm

; CHECK-LABEL: name: youngest_read_is_marked
; CHECK:       DS_READ_B128
; CHECK-NEXT:  SYNC .lds_reads{{$}}
; CHECK-NEXT:  DS_READ_B128
; CHECK-NEXT:  SYNC .lds_reads, 1{{$}}
; CHECK-NEXT:  S_BARRIER
youngest_read_is_marked:
	ds_read_b128 v[4:7], v0
	ds_read_b128 v[8:11], v1
	s_waitcnt lgkmcnt(1)
	s_barrier
	s_endpgm

; CHECK-LABEL: name: ring_keeps_its_depth
; CHECK:       SYNC .copies, 1{{$}}
; CHECK-NEXT:  DS_READ_B128
ring_keeps_its_depth:
	buffer_load_dword v0, s[0:3], 0 offen lds
	buffer_load_dword v1, s[0:3], 0 offen lds
	global_load_dwordx4 v[8:11], v0, s[4:5]
	s_waitcnt vmcnt(2)
	ds_read_b128 v[4:7], v0
	s_endpgm

; CHECK-LABEL: name: fence_stays
; CHECK:       GLOBAL_STORE_DWORD
; CHECK-NEXT:  S_WAITCNT 3952
; CHECK-NEXT:  V_MOV_B32
fence_stays:
	global_store_dword v0, v1, s[4:5]
	s_waitcnt vmcnt(0)
	v_mov_b32 v1, 0
	s_endpgm

; CHECK-LABEL: name: wait_for_a_flag_stays
; CHECK:       DS_READ_B32
; CHECK-NEXT:  S_WAITCNT 49279
; CHECK-NEXT:  GLOBAL_LOAD_DWORDX4
wait_for_a_flag_stays:
	ds_read_b32 v4, v0
	s_waitcnt lgkmcnt(0)
	global_load_dwordx4 v[8:11], v0, s[4:5]
	s_endpgm

; CHECK-LABEL: name: one_path_had_waited
; CHECK:       S_CBRANCH_SCC1
; CHECK:       SYNC .lds_reads, 0{{$}}
; CHECK:       bb.
; CHECK-NOT:   SYNC
; CHECK:       S_BARRIER
one_path_had_waited:
	ds_read_b128 v[4:7], v0
	s_cbranch_scc1 .Ljoin
	s_waitcnt lgkmcnt(0)
.Ljoin:
	s_barrier
	s_endpgm
