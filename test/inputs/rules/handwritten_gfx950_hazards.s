; Command: mirtools lint handwritten_gfx950_hazards.s
; Right result: an error in each of the nine functions: seven lack an s_nop that llc would insert, one reads LDS under a copy, one is a control.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
	.text
	.type lane_then_descriptor,@function
lane_then_descriptor:
	v_readfirstlane_b32 s8, v1
	buffer_load_dword v2, v0, s[4:7], s8 offen
	s_waitcnt vmcnt(0)
	s_endpgm
	.type write_then_dpp,@function
write_then_dpp:
	v_add_f32_e32 v1, v2, v3
	v_mov_b32_dpp v4, v1 row_shr:1 row_mask:0xf bank_mask:0xf
	s_endpgm
	.type write_then_swap,@function
write_then_swap:
	v_max_f32_e32 v1, v2, v3
	v_permlane32_swap_b32_e32 v1, v4
	s_endpgm
	.type m0_then_dma,@function
m0_then_dma:
	s_mov_b32 m0, s9
	buffer_load_dwordx4 v0, s[4:7], 0 offen lds
	s_waitcnt vmcnt(0)
	s_endpgm
	.type store_then_write,@function
store_then_write:
	global_store_dwordx4 v0, v[4:7], s[0:1]
	v_mov_b32_e32 v5, 0
	s_endpgm
	.type compare_then_select,@function
compare_then_select:
	v_cmp_lt_f32_e64 s[2:3], v0, v1
	v_cndmask_b32_e64 v2, v0, v1, s[2:3]
	s_endpgm
	.type write_then_readlane,@function
write_then_readlane:
	v_add_u32_e32 v1, v2, v3
	v_readfirstlane_b32 s8, v1
	s_endpgm
	.type dma_then_read,@function
dma_then_read:
	s_mov_b32 m0, 0
	s_nop 0
	buffer_load_dword v0, s[4:7], 0 offen lds
	v_mov_b32_e32 v1, 0
	ds_read_b32 v2, v1
	s_waitcnt lgkmcnt(0)
	s_endpgm
	.type control_trans,@function
control_trans:
	v_rcp_f32_e32 v1, v2
	v_mul_f32_e32 v3, v1, v1
	s_endpgm
