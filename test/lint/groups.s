; RUN: not mirtools lint %s | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; CHECK-NOT: @right
right:
	s_set_vgpr_msb 0x49
	v_add_f32_e32 v0 /*v256*/, v1 /*v257*/, v2 /*v514*/
	v_add_f32_e32 v0 /*v256*/, 1.0, v2 /*v514*/
	s_set_vgpr_msb 0x4900
	s_set_pc_i64 s[30:31]

; CHECK: error: @back_edge: means to write v0, but the group of dst is 1 on one path
back_edge:
.L1:
	v_mov_b32_e32 v0, 0
	s_set_vgpr_msb 0x40
	v_mov_b32_e32 v0 /*v256*/, 0
	s_cbranch_scc1 .L1
	s_endpgm

; CHECK: error: @mixed_halves: means to read v3, but the group of src0 is 1
mixed_halves:
	s_set_vgpr_msb 1
	v_dual_mov_b32 v0, v2 /*v258*/ :: v_dual_mov_b32 v1, v3
	s_endpgm

; CHECK: error: @at_return: calls and returns need all VGPR groups to be 0
at_return:
	s_set_vgpr_msb 0x40
	s_set_pc_i64 s[30:31]

; CHECK: error: @reset_by_setreg: means to write v256, but the group of dst is 0
reset_by_setreg:
	s_set_vgpr_msb 0x40
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 3
	v_mov_b32_e32 v0 /*v256*/, 0
	s_endpgm

; CHECK: warning: @folded: {{.*}} [groups-set-by-setreg]
; CHECK-NOT: @folded
folded:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001
	v_mov_b32_e32 v0 /*v256*/, 0
	s_endpgm

; CHECK: error: @from_register: means to write v0, but its group is unknown
from_register:
	s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s0
	v_mov_b32_e32 v0, 0
	s_endpgm

; CHECK-NOT: @restored
restored:
	s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s0
	s_nop 0
	s_set_vgpr_msb 0
	v_mov_b32_e32 v0, 0
	s_endpgm

; CHECK-NOT: @saved_field
saved_field:
	s_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE, 4, 2)
	s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 4, 2), s0
	v_mov_b32_e32 v0, 0
	s_endpgm

; CHECK: error: @across_label: {{.*}} [switch-after-mode-write]
across_label:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 3
.L2:
	s_set_vgpr_msb 0
	s_cbranch_scc1 .L2
	s_endpgm

; CHECK: warning: @inline: {{.*}} (inline assembly) [vgpr-group]
inline:
	s_set_vgpr_msb 0x40
	;;#ASMSTART
	v_mov_b32 v0, 0
	;;#ASMEND
	s_endpgm

; CHECK: 6 errors, 2 warnings
