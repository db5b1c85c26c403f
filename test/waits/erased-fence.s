; Assembly does not say whether a barrier had a fence, whose wait llc 22 may have erased.
; RUN: mirtools compile -q %s -o - | grep -v '^;' | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; CHECK-LABEL: read_then_write:
; CHECK:       ds_read_b128
; CHECK:       s_waitcnt lgkmcnt(0)
; CHECK:       s_barrier
; CHECK:       ds_write_b128
read_then_write:
.Lrace:
	ds_read_b128 v[4:7], v1
	s_barrier
	ds_write_b128 v0, v[8:11]
	s_waitcnt lgkmcnt(0)
	s_barrier
	s_cbranch_scc1 .Lrace
	s_endpgm

; An author who sets priorities has placed the waits too.
; CHECK-LABEL: by_hand:
; CHECK:       ds_read_b128
; CHECK-NEXT:  s_barrier
by_hand:
.Lby_hand:
	s_setprio 1
	ds_read_b128 v[4:7], v1
	s_barrier
	ds_write_b128 v0, v[8:11]
	s_waitcnt lgkmcnt(0)
	s_barrier
	s_cbranch_scc1 .Lby_hand
	s_endpgm

; llc erases no wait outside a loop.
; CHECK-LABEL: no_loop:
; CHECK:       ds_read_b128
; CHECK-NEXT:  s_barrier
no_loop:
	ds_read_b128 v[4:7], v1
	s_barrier
	ds_write_b128 v0, v[8:11]
	s_endpgm
