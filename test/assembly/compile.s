; RUN: mirtools compile -passes=amdgpu-lower %s -o - | filecheck %s
; RUN: mirtools compile -passes=none %s -o %t.s 2> %t.log
; RUN: diff %s %t.s
; RUN: filecheck %s --check-prefix=NONE < %t.log
; The input's own comments are printed too, so each check starts at the margin.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx950"

; CHECK:      {{^}}needless_padding_goes:
; CHECK-NEXT: {{^}} ds_read_b128 v[4:7], v0, offset:16 ; as it was typed
; CHECK-NEXT: {{^}} v_mov_b32 v1, 0
; CHECK-NEXT: {{^}} s_waitcnt lgkmcnt(0)
; CHECK-NEXT: {{^}} v_add_u32 v2, v4, v1
needless_padding_goes:
	ds_read_b128 v[4:7], v0, offset:16 ; as it was typed
	s_waitcnt lgkmcnt(0)
	v_mov_b32 v1, 0
	v_add_u32 v2, v4, v1
	s_endpgm

; CHECK:      {{^}}missing_padding_comes:
; CHECK-NEXT: {{^}} v_mfma_f32_16x16x32_f16
; CHECK-NEXT: {{^}} s_nop 7
; CHECK-NEXT: {{^}} v_mov_b32
; NONE:       WRONG CODE in the input, which -passes=none keeps
missing_padding_comes:
	v_mfma_f32_16x16x32_f16 v[0:3], v[4:7], v[8:11], 0
	v_mov_b32 v12, v0
	s_endpgm
