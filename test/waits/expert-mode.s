; RUN: mirtools compile -passes=amdgpu-expert-mode --lds-bytes 300000 %s -o - | grep -v '^;' | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; In normal mode the load would wait for the WMMA, which it does not depend on.
; CHECK-LABEL: load_behind_wmma:
; CHECK:       s_setreg_imm32_b32 hwreg({{HW_REG_WAVE_SCHED_MODE|26}}, 0, 2), {{(0x)?}}2
; CHECK:       v_wmma
; CHECK-NOT:   va_vdst
; CHECK:       ds_load_b32 v4
; CHECK:       s_wait_alu depctr_va_vdst(0)
; CHECK-NEXT:  global_store_b128
load_behind_wmma:
	s_mov_b32 s2, 0
.Lgain:
	v_wmma_f32_16x16x32_f16 v[32:39], v[16:23], v[24:31], v[32:39]
	ds_load_b32 v4, v0
	s_wait_dscnt 0
	ds_load_b32 v0, v4
	s_wait_dscnt 0
	s_cbranch_scc1 .Lgain
	global_store_b128 v0, v[32:35], s[0:1]
	s_endpgm

; CHECK-LABEL: nothing_to_gain:
; CHECK-NOT:   s_setreg
; CHECK-NOT:   s_wait_alu
; CHECK:       s_endpgm
nothing_to_gain:
	s_mov_b32 s2, 0
.Lsame:
	v_wmma_f32_16x16x32_f16 v[32:39], v[16:23], v[24:31], v[32:39]
	s_cbranch_scc1 .Lsame
	global_store_b128 v0, v[32:35], s[0:1]
	s_endpgm
