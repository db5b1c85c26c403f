; RUN: not mirtools lint -mcpu=gfx950 %s | filecheck %s

; CHECK: error: @one_short: reads a0, the result of an MFMA, after 11 of the 12 wait states
one_short:
	v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], a[0:15]
	s_nop 10
	v_accvgpr_read_b32 v8, a0
	s_endpgm

; CHECK-NOT: @far_enough
far_enough:
	v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], a[0:15]
	s_nop 10
	s_mov_b32 s0, 0
	v_accvgpr_read_b32 v8, a0
	s_endpgm

; CHECK: error: @fresh_factor: reads v4, the result of a VALU, after 1 of the 2 wait states
fresh_factor:
	v_mov_b32_e32 v4, 0
	s_nop 0
	v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], 0
	s_endpgm

; CHECK: error: @unwaited: reads v[0:3] while a load of it may be in flight; wait for lgkmcnt 1
unwaited:
	ds_read_b128 v[0:3], v8
	ds_read_b128 v[12:15], v8
	s_waitcnt lgkmcnt(2)
	v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], 0
	s_endpgm

; CHECK: 3 errors, no warnings
