; A wait for a load also finishes the LDS DMA before it. A later global load cannot tell.
; RUN: mirtools opt %s | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; CHECK-LABEL: name: global_load
; CHECK:      V_ADD_U32
; CHECK-NOT:  SYNC
; CHECK:      GLOBAL_LOAD_DWORD
; CHECK:      SYNC {{.*}}.copies, {{[01]}}
; CHECK-NEXT: DS_READ
global_load:
	global_load_lds_dword v[0:1], off
	global_load_dword v2, v[0:1], off
	global_load_dword v5, v[0:1], off offset:8
	s_waitcnt vmcnt(1)
	v_add_u32 v2, 4, v2
	global_load_dword v3, v[0:1], off offset:4
	ds_read_b32 v4, v2
	s_endpgm

; A flat load may read LDS.
; CHECK-LABEL: name: flat_load
; CHECK:      SYNC {{.*}}.copies, {{[01]}}
; CHECK-NEXT: FLAT_LOAD_DWORD
flat_load:
	global_load_lds_dword v[0:1], off
	global_load_dword v2, v[0:1], off
	global_load_dword v5, v[0:1], off offset:8
	s_waitcnt vmcnt(1)
	v_add_u32 v2, 4, v2
	flat_load_dword v3, v[0:1] offset:4
	ds_read_b32 v4, v2
	s_endpgm
