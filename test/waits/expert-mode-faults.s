; RUN: not mirtools lint %s | filecheck %s
; CHECK: error: @store_data_reused: overwrites v1 {{.*}} vm_vsrc 0
; CHECK: error: @store_address_reused: overwrites v0
; CHECK: error: @fresh_address: reads v1 {{.*}} va_vdst 0
; CHECK: error: @control_async: reads v1 {{.*}} va_vdst 0

; Right result: a finding in each of the four functions (s_wait_alu is missing).
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
	.text
	.type store_data_reused,@function
store_data_reused:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
	ds_store_b32 v0, v1
	v_add_f32_e32 v1, v2, v3
	s_endpgm
	.type store_address_reused,@function
store_address_reused:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
	buffer_store_b32 v1, v0, s[4:7], null offen
	v_add_nc_u32_e32 v0, 64, v0
	s_endpgm
	.type fresh_address,@function
fresh_address:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
	v_lshlrev_b32_e32 v1, 4, v0
	ds_load_b128 v[4:7], v1
	s_wait_dscnt 0x0
	s_endpgm
	.type control_async,@function
control_async:
	s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
	v_lshlrev_b32_e32 v1, 4, v0
	global_load_async_to_lds_b128 v2, v1, s[0:1]
	s_wait_asynccnt 0x0
	s_endpgm
