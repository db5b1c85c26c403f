; RUN: sed 's/v2/v3/' %s > %t.s
; RUN: mirtools check %s %t.s | filecheck %s --check-prefix=PROVED
; PROVED: @exchange: proved

; RUN: sed '/lgkmcnt(0).*barrier/s/(0)/(1)/' %s > %t.s
; RUN: %python -c "import subprocess, sys; print('exit', subprocess.call(sys.argv[1:]))" \
; RUN:   mirtools check %s %t.s | filecheck %s --check-prefix=RACE
; RACE:      @exchange: refuted: without a wait, 's_barrier' {{.*}} the end of 'ds_write_b32 v1, v0'
; RACE-NEXT: exit 1

; RUN: %python -c "import subprocess, sys; print('exit', subprocess.call(sys.argv[1:]))" \
; RUN:   mirtools check %s %S/verdicts.mir 2>&1 | filecheck %s --check-prefix=MIXED
; MIXED: verdicts.mir: error: this is not assembly, and the other input is
; MIXED: exit 2

	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
exchange:
	v_lshlrev_b32 v1, 2, v0
	ds_write_b32 v1, v0
	v_xor_b32 v1, 0x100, v1
	s_waitcnt lgkmcnt(0) ; for the barrier
	s_barrier
	ds_read_b32 v2, v1
	s_waitcnt lgkmcnt(0)
	global_store_dword v1, v2, s[0:1]
	s_endpgm
