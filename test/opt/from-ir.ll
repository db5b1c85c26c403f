; IR becomes MIR with no llc, as far along as the first pass needs.
; RUN: env MIRTOOLS_LLC=/no/llc mirtools opt -mcpu=gfx1250 %s | filecheck %s --check-prefix=SSA
; RUN: env MIRTOOLS_LLC=/no/llc mirtools opt -mcpu=gfx1250 -run-pass=amdgpu-insert-delay-alu %s \
; RUN:   | filecheck %s --check-prefix=FINAL
; RUN: %python -c "import sys, llvmlite.binding as llvm; \
; RUN:   sys.stdout.buffer.write(llvm.parse_assembly(sys.stdin.read()).as_bitcode())" < %s > %t.bc
; RUN: mirtools opt -mcpu=gfx1250 -stop-before=greedy,2 %t.bc | filecheck %s --check-prefix=SSA
; RUN: mirtools compile -q -mcpu=gfx1250 %t.bc -o - | filecheck %s --check-prefix=ASM

; SSA:        {{%[0-9]+}}:vgpr_32 = {{.*}}V_MUL_F32
; FINAL:      $vgpr0 = {{.*}}V_MUL_F32
; FINAL-NEXT: S_DELAY_ALU
; FINAL-NEXT: $vgpr0 = {{.*}}V_MUL_F32
; ASM:        v_mul_f32
; ASM-NEXT:   s_delay_alu instid0(VALU_DEP_1)
define float @fourth_power(float %x) {
  %square = fmul float %x, %x
  %result = fmul float %square, %square
  ret float %result
}
