"""Random MIR from every opcode that has an encoding, on so few registers that they collide."""

import random
import re
from collections import defaultdict

from mirtools.target import InstrDesc, OperandDesc, PhysReg, Target

# Opcodes are drawn by family, so that the rare kinds come up as often as the common ones.
_FAMILIES = [
    re.compile(pattern)
    for pattern in r"""V_MFMA_F64 V_MFMA_F32_\w+F32_ V_MFMA V_SMFMAC V_WMMA_F32_16X16X4 V_WMMA
    V_SWMMAC V_DUAL V_DOT V_PERMLANE V_PERM_PK V_READ|V_WRITELANE V_CMPX V_CMP V_DIV_|V_CNDMASK
    V_\w+_CO_|V_ADDC V_FMAC?_F64 V_(S_)?(EXP|LOG|RCP|RSQ|SQRT|SIN|COS|TANH)_ V_\w+_dpp V_\w+_sdwa
    V_FMA_MIX V_PK_ V_CVT_(SCALE|SR) V_NOP V_ACCVGPR V_\w+16_ V_ \w+_LDS TENSOR
    DS_ATOMIC_ASYNC|DS_GWS|DS_\w+ADDTID DS_ \w+STORE_DWORDX[34] S_(BUFFER_)?LOAD
    (BUFFER|GLOBAL|FLAT|SCRATCH)_LOAD BUFFER|TBUFFER|GLOBAL|FLAT|SCRATCH S_[SG]ETREG S_NOP
    S_MOVREL|S_SENDMSG|S_TTRACE S_MOV_B S_(ADD|AND|CMP)""".split()  # noqa: SIM905
]
# Half an instruction, another wave size, a branch, and what llc 22 crashes on.
_LEFT_OUT = re.compile(r".*(LD_SCALE|_w64|ADD_PC|PERMUTE_B32_agpr)")
_FORMATS = {"f8": 0, "f6": 2, "f4": 4}  # that an F8F6F4 opcode's name implies
_FORMAT_OPERANDS = {"matrix_a_fmt": 0, "matrix_b_fmt": 1, "cbsz": 0, "blgp": 1}
_SPECIAL = ("$vcc", "$vcc_lo", "$exec", "$exec_lo", "$m0")
_SCRATCH_BASE = "$src_flat_scratch_base_lo"
_HARDWARE_REGISTERS = (1, 1 | 3 << 11, 2, 3, 20)


class RandomCode:
    def __init__(self, target: Target, seed: int) -> None:
        self.target, self.rng = target, random.Random(seed)
        families = defaultdict(list)
        table = target.table
        forms = (table.record("mnemonics", name)["forms"] for name in table.index["mnemonics"])
        for name in sorted({form[0] for each in forms for form in each}):
            family = next((family for family in _FAMILIES if family.match(name)), None)
            if family and not _LEFT_OUT.match(name):
                families[family].append(name)
        self._families = list(families.values())

    def body(self, blocks: int) -> str:
        """A few families fill a function, in blocks that branch anywhere."""
        families = self.rng.sample(self._families, 3)
        descs = [self.target.opcode(self.rng.choice(family)) for family in families * 2]
        lines = []
        for number in range(blocks):
            lines.append(f"bb.{number}:")
            count = self.rng.randrange(1, 8 if blocks == 1 else 4)
            lines += ["  " + self.instruction(self.rng.choice(descs)) for _ in range(count)]
            if blocks > 1:
                lines.append(f"  S_CBRANCH_SCC1 %bb.{self.rng.randrange(1, blocks)}, implicit $scc")
        return "\n".join([*lines, f"bb.{blocks}:", "  S_ENDPGM 0"])

    def instruction(self, desc: InstrDesc) -> str:
        operands: list[str] = []
        for place, operand in enumerate(desc.operands):
            if operand.tied_to is not None:
                operands.append(operands[operand.tied_to])
            elif operand.reg_class:
                operands.append(self._register(operand, place < desc.num_defs))
            else:
                operands.append(str(self._number(desc, operand.name)))
        operands += [f"implicit-def {name}" for name in desc.implicit_defs]
        operands += [f"implicit {name}" for name in desc.implicit_uses]
        results, sources = operands[: desc.num_defs], operands[desc.num_defs :]
        return f"{', '.join(results)}{' = ' * bool(results)}{desc.name} {', '.join(sources)}"

    def _register(self, operand: OperandDesc, is_result: bool) -> str:
        rng, reg_class = self.rng, self.target.reg_class(operand.reg_class)
        is_scalar = "sgpr" in reg_class.banks and (reg_class.is_scalar or rng.random() < 0.2)
        special = [name for name in _SPECIAL if name in reg_class.special]
        if not is_result and _SCRATCH_BASE in reg_class.special and self.target.hardware.has_wmma:
            special.append(_SCRATCH_BASE)
        if is_scalar and special and rng.random() < 0.4:
            return rng.choice(special)
        if operand.takes_inline_constant and rng.random() < 0.15:
            return "0"
        runs = [run for run in reg_class.runs if (run.bank == "sgpr") == is_scalar]
        runs = [run for run in runs if run.bank != "ttmp"]
        if not runs:
            return min(reg_class.special)
        run = runs[0] if rng.random() < 0.8 else rng.choice(runs)
        first = rng.choice((0, 0, 4, 102 if run.dwords < 3 else 8) if is_scalar else (0, 2, 32, 64))
        return PhysReg(run.bank, first, run.dwords, run.half).name

    def _number(self, desc: InstrDesc, name: str) -> int:
        formats = [_FORMATS[part] for part in desc.name.split("_") if part in _FORMATS]
        if formats and name in _FORMAT_OPERANDS:
            return formats[_FORMAT_OPERANDS[name]]
        if name.endswith("_modifiers") and "op_sel" in desc.index:
            return self.rng.choice((0, 0, 4, 8))
        if name == "dst_sel":
            return self.rng.choice((4, 6))
        if name == "simm16" and "ETREG" in desc.name:
            return self.rng.choice(_HARDWARE_REGISTERS)
        return self.rng.randrange(4) if desc.name == "S_NOP" else 0
