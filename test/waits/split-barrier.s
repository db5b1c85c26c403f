; RUN: mirtools compile -passes=coexec-scheduler -coexec-scheduler-occupancy=1 %s -o - | grep -v '^;' | filecheck %s
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

; Matrix work moves to where the wave would idle.
; CHECK-LABEL: work_between_signal_and_wait:
; CHECK:       s_barrier_signal -1
; CHECK:       v_wmma
; CHECK:       s_barrier_wait -1
work_between_signal_and_wait:
.Lwork:
	v_wmma_f32_16x16x32_f16 v[32:39], v[16:23], v[24:31], v[32:39]
	v_wmma_f32_16x16x32_f16 v[40:47], v[16:23], v[24:31], v[40:47]
	s_barrier_signal -1
	s_barrier_wait -1
	s_cbranch_scc1 .Lwork
	s_endpgm

; The accesses keep their sides.
; CHECK-LABEL: accesses_stay:
; CHECK:       ds_store_b128
; CHECK:       s_wait_dscnt 0
; CHECK:       s_barrier_signal -1
; CHECK-NOT:   ds_
; CHECK:       s_barrier_wait -1
; CHECK:       ds_load_b128
accesses_stay:
.Lloop:
	v_wmma_f32_16x16x32_f16 v[32:39], v[16:23], v[24:31], v[32:39]
	v_wmma_f32_16x16x32_f16 v[40:47], v[16:23], v[24:31], v[40:47]
	v_wmma_f32_16x16x32_f16 v[48:55], v[16:23], v[24:31], v[48:55]
	v_wmma_f32_16x16x32_f16 v[56:63], v[16:23], v[24:31], v[56:63]
	ds_store_b128 v0, v[4:7]
	s_wait_dscnt 0
	s_barrier_signal -1
	s_barrier_wait -1
	ds_load_b128 v[16:19], v1
	s_wait_dscnt 0
	s_cbranch_scc1 .Lloop
	s_endpgm
