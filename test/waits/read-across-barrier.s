; RUN: mirtools lint %s | filecheck %s
; CHECK: warning: @refill: an LDS read may be in flight at a barrier after which LDS is written

; Right result: a finding: an LDS read is in flight at the barrier, after which a copy refills that buffer.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
	.text
refill:
	ds_load_b128 v[4:7], v0
	s_wait_asynccnt 0x0
	s_barrier_signal -1
	s_barrier_wait -1
	global_load_async_to_lds_b128 v0, v1, s[0:1]
	s_wait_dscnt 0x0
	global_store_b128 v1, v[4:7], s[2:3]
	s_endpgm
