; RUN: not mirtools lint -mcpu=gfx1250 %s | filecheck %s

; CHECK: error: @scalars_do_not_count: reads v0, the result of a WMMA, after 3 of the 4
scalars_do_not_count:
	v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
	v_nop
	v_nop
	v_nop
	s_nop 7
	v_mov_b32_e32 v30, v0
	s_endpgm

; CHECK-NOT: @far_enough
far_enough:
	v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
	v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
	v_nop
	v_nop
	v_nop
	v_mov_b32_e32 v31, v8
	v_mov_b32_e32 v30, v0
	s_endpgm

; CHECK: error: @next_iteration: overwrites v16, matrix B of a WMMA, after 0 of the 4
next_iteration:
.L1:
	v_mov_b32_e32 v16, 0
	v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
	s_cbranch_scc1 .L1
	s_endpgm

; CHECK: warning: @later_stepping: {{.*}} after 1 of the 4 {{.*}}; fewer will do only on later steppings
later_stepping:
	v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], v[0:7]
	v_nop
	v_mov_b32_e32 v30, v0
	s_endpgm

; CHECK: error: @second_half: overwrites v1, a source of a transcendental, {{.*}} [trans-spacing]
second_half:
	v_exp_f32_e32 v0, v1
	v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v1, 0
	s_endpgm

; CHECK: error: @one_bank: the src1 operands v4 and v8 must be in different banks {{.*}} [vopd]
one_bank:
	v_dual_add_f32 v0, v2, v4 :: v_dual_add_f32 v1, v3, v8
	s_endpgm

; CHECK: warning: @newer: cannot be checked{{.*}} [unknown-instruction]
; CHECK-NEXT: v_future_f32
newer:
	v_exp_f32_e32 v0, v1
	v_future_f32 v2, v3
	v_mov_b32_e32 v4, v0
	s_endpgm

; CHECK: 4 errors, 2 warnings
