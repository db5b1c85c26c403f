; RUN: mirtools opt -run-pass=amdgpu-separate-lds %s | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; Each copy fills 256 bytes, and each read is of the first 256.

; CHECK-LABEL: name: younger_copy_stays_in_flight
; CHECK:       SYNC .copies, 1{{$}}
; CHECK-NEXT:  DS_READ_B32{{.*}} !lds.from 0, !lds.to 256)
; CHECK:       SYNC .copies, 0{{$}}
; CHECK-NEXT:  S_BARRIER
younger_copy_stays_in_flight:
	v_and_b32 v1, 0xfc, v0
	s_mov_b32 m0, 0
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_movk_i32 m0, 0x100
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_waitcnt vmcnt(0)
	ds_read_b32 v2, v1
	s_barrier
	s_endpgm

; CHECK-LABEL: name: one_word_overlaps
; CHECK:       SYNC .copies, 0{{$}}
; CHECK-NEXT:  DS_READ_B32
one_word_overlaps:
	v_and_b32 v1, 0xfc, v0
	s_mov_b32 m0, 0
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_movk_i32 m0, 0xfc
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_waitcnt vmcnt(0)
	ds_read_b32 v2, v1
	s_endpgm

; CHECK-LABEL: name: a_write_may_publish_the_copies
; CHECK:       SYNC .copies, 0{{$}}
; CHECK-NEXT:  DS_WRITE_B32
a_write_may_publish_the_copies:
	v_and_b32 v1, 0xfc, v0
	s_movk_i32 m0, 0x100
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_waitcnt vmcnt(0)
	ds_write_b32 v1, v2
	s_endpgm

; CHECK-LABEL: name: address_changes_each_trip
; CHECK:       SYNC .copies, 0{{$}}
; CHECK-NEXT:  DS_READ_B32
address_changes_each_trip:
	v_and_b32 v1, 0xfc, v0
	s_movk_i32 m0, 0x100
.Lloop:
	buffer_load_dword v1, s[0:3], 0 offen lds
	s_waitcnt vmcnt(0)
	ds_read_b32 v2, v1
	v_add_u32 v1, 0x100, v1
	s_cbranch_scc1 .Lloop
	s_endpgm
