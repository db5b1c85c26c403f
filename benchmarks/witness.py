"""Run MIR on concrete numbers, to show that two functions behave differently.

This is the mutation suite's judge of harm, and shares no code with the checker. A wave has four
lanes. Moves and lane masks do what hardware does; every other result is a hash of its inputs.
Branches that do not test EXEC go where a seed says, favouring blocks that have not run yet.
"""

import random
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from zlib import crc32

from mirtools.mir import BlockRef, Imm, MachineBasicBlock, MachineFunction, MachineInstr, Reg
from mirtools.target import InstrDesc, Target

Key = tuple[str, int]  # a bank or a virtual register, and a dword of it
Dword = tuple[int, ...]  # its number in each lane

_MOST_VISITS = 3
_MOVES = re.compile(r"COPY|[SV]_MOV_B(32|64)(_e32|_e64|_term)?|AV_MOV_B32_IMM_PSEUDO|S_MOVK_I32")
_BITWISE = re.compile(r"S_(AND|OR|XOR|ANDN2)(_SAVEEXEC)?_B(32|64)(_term)?")
_COMMUTES = re.compile(
    r"[SV]_(PK_)?(ADDC?3?|MUL|MAD|FMAC?|AND|X?OR3?|XAD|M(IN|AX)3?|CMP_(EQ|NE|LG))_"
)
_CROSSES_LANES = re.compile(r"WMMA|MFMA|PERMLANE|_TR|READFIRSTLANE")
_IGNORED = re.compile(
    r"BUNDLE|KILL|PHI|DBG_|CFI|SCHED_|S_(DELAY|CLAUSE|SET_VGPR|BRANCH|NOP$)|V_NOP"
)
_OPERATIONS = {
    "AND": lambda a, b: a & b,
    "OR": lambda a, b: a | b,
    "XOR": lambda a, b: a ^ b,
    "ANDN2": lambda a, b: a & ~b,
}


@cache
def _number(text: str) -> int:
    return crc32(text.encode())


def _mix(*numbers: object) -> int:
    return hash(numbers) >> 8 & 0xFFFFFFFF


def observe(function: MachineFunction, target: Target, seed: int) -> list[int]:
    """What the function shows to the outside on one path: its stores, barriers and branches."""
    return Wave(function, target, seed).run()


class Wave:
    def __init__(self, function: MachineFunction, target: Target, seed: int) -> None:
        self.function, self.target, self.seed = function, target, seed
        diverges = any(op.name[:5] == "$exec" for instr in function.walk() for op in instr.defs())
        self.lanes = range(4 if diverges else 1)
        self.started = 0b0111 if diverges else 1
        self.exec = self.keys(Reg("$exec_lo"))[0]
        self.registers: dict[Key, Dword] = {self.exec: self._splat(self.started)}
        self.memory = {0: 0, 1: 0, 3: 0, 5: 0}
        self.shown: list[int] = []

    def run(self) -> list[int]:
        choices, visits = random.Random(self.seed), Counter[int]()
        blocks = self.function.blocks
        place, last = 0, -1
        while place < len(blocks) and visits[place] <= _MOST_VISITS:
            visits[place] += 1
            block, following = blocks[place], place + 1
            self._enter(block, last)
            for instr in block.walk():
                desc = self.target.desc(instr)
                if not _IGNORED.match(desc.name):
                    self.execute(instr, desc)
                if "Return" in desc.flags:
                    return self.shown
                named = [op.number for op in instr.operands if isinstance(op, BlockRef)]
                if named and "Terminator" in desc.flags:
                    there = blocks.index(self.function.block(named[0]))
                    if self._branches(desc.name, choices, visits[there] if there <= place else -1):
                        following = there
                        break
            place, last = following, block.number
        return self.shown

    def _branches(self, name: str, choices: random.Random, rounds: int) -> bool:
        if name in ("S_CBRANCH_EXECZ", "SI_IF", "SI_ELSE"):
            return not self._active()
        if name in ("S_CBRANCH_EXECNZ", "SI_LOOP"):
            return bool(self._active())
        chance = choices.random()
        if name == "S_BRANCH" or 0 <= rounds < _MOST_VISITS - 1:
            return True
        return rounds < 0 and chance < 0.4

    def _enter(self, block: MachineBasicBlock, last: int) -> None:
        chosen: dict[Key, Dword] = {}
        for phi in (instr for instr in block if instr.opcode == "PHI"):
            for source, origin in zip(phi.operands[1::2], phi.operands[2::2], strict=True):
                if origin == BlockRef(last):
                    chosen.update(zip(self.keys(phi.defs()[0]), self._read(source), strict=False))
        self.registers |= chosen

    def _splat(self, number: int) -> Dword:
        return (number,) * len(self.lanes)

    def _active(self) -> list[int]:
        return [lane for lane in self.lanes if self.registers[self.exec][0] >> lane & 1]

    def keys(self, operand: Reg) -> list[Key]:
        if operand.is_virtual:
            reg_class = self.target.reg_class(self.function.reg_class(operand.name))
            assert reg_class
            offset, bits = self.target.subreg(operand.subreg) or (0, reg_class.bits)
            name = operand.name if reg_class.is_scalar else "v" + operand.name
            return [(name, dword) for dword in range(offset // 32, (offset + bits + 31) // 32)]
        register = self.target.register(operand.name)
        if register is None:
            return []
        bank = "v" + register.bank if register.is_vector else register.bank
        return [(bank, register.first + dword) for dword in range(register.dwords)]

    def _read(self, operand: object, dwords: int = 1) -> list[Dword]:
        if isinstance(operand, Imm):
            return [self._splat(operand.value >> 32 * at & 0xFFFFFFFF) for at in range(dwords)]
        if not isinstance(operand, Reg):
            return [self._splat(_number(str(operand)))]
        if operand.is_undef or operand.name == "$sgpr_null":
            return [self._splat(0) for _ in self.keys(operand)]
        return [self.registers.get(key) or self._initial(key) for key in self.keys(operand)]

    def _initial(self, key: Key) -> Dword:
        if "%" in key[0]:
            return self._splat(0)
        number = _mix(_number(key[0]), key[1], self.seed)
        if key[0][0] != "v":
            return self._splat(number)
        return tuple(_mix(number, lane) * (self.started >> lane & 1) for lane in self.lanes)

    def _write(
        self, operand: Reg, dwords: Sequence[Dword], lanes: Sequence[int] | None = None
    ) -> None:
        active = self._active() if lanes is None else lanes
        if operand.is_undef and operand.subreg:
            for key in self.keys(Reg(operand.name)):
                self.registers.pop(key, None)
        for key, new in zip(self.keys(operand), dwords, strict=False):
            if key[0][0] != "v":
                self.registers[key] = self._splat(new[0])
            elif len(active) == len(self.lanes):
                self.registers[key] = new
            else:
                old = self.registers.get(key) or self._initial(key)
                self.registers[key] = tuple((new if n in active else old)[n] for n in self.lanes)

    def execute(self, instr: MachineInstr, desc: InstrDesc) -> None:
        name, explicit = desc.name, instr.explicit_operands()
        results = [op for op in explicit if isinstance(op, Reg) and op.is_def]
        sources = explicit[len(results) :]
        width = len(self.keys(results[0])) if results else 1
        if _MOVES.fullmatch(name):
            self._write(results[0], self._read(sources[0], width))
        elif name == "IMPLICIT_DEF":
            self._write(results[0], [self._splat(0)] * width, self.lanes)
        elif name == "REG_SEQUENCE":
            for source, index in zip(sources[::2], sources[1::2], strict=True):
                self._write(results[0]._replace(subreg=str(index)[8:]), self._read(source))
        elif name == "V_READLANE_B32":
            value, lane = (self._read(source)[0] for source in sources)
            self._write(results[0], [self._splat(value[lane[0] % len(self.lanes)])])
        elif name == "V_WRITELANE_B32":
            self._write(results[0], self._read(sources[0]), [self._read(sources[1])[0][0] % 4])
        elif (match := _BITWISE.fullmatch(name)) or name.startswith("SI_"):
            masks = [self._read(op, width) for op in sources if not isinstance(op, BlockRef)]
            self._mask(match, name, results, [[dword[0] for dword in mask] for mask in masks])
        elif name.startswith("V_PK_") and width == 2:
            self._packed(instr, desc, results[0])
        elif desc.vopd_halves:
            halves = [self._half_of_pair(instr, desc, letter) for letter in "XY"]
            for result, half in zip(results, halves, strict=True):
                self._write(result, [half])
        else:
            self._operation(instr, desc, results, sources)

    def _mask(
        self, match: re.Match[str] | None, name: str, results: list[Reg], masks: list[list[int]]
    ) -> None:
        old = new = self.registers[self.exec][0]
        given = masks[0][0]
        if match and not match[2]:
            saved = list(map(_OPERATIONS[match[1]], *masks))
        elif match:
            saved, new = [old], _OPERATIONS[match[1]](given, old)
        elif name == "SI_IF_BREAK":
            saved = [given & old | masks[1][0]]
        else:
            new = {"SI_IF": old & given, "SI_LOOP": old & ~given}.get(name, old | given)
            saved = [old & ~new]
        self.registers[self.exec] = self._splat(new)
        for result in results:
            self._write(result, [self._splat(dword) for dword in saved])
        tested = saved if match and not match[2] else [new]
        self._write(Reg("$scc"), [self._splat(_mix(*tested))])

    def _hash(self, name: str, inputs: list[list[Dword]], salt: object = 0) -> Dword:
        if _COMMUTES.match(name):
            first, second = (map(hash, zip(*item, strict=True)) for item in inputs[:2])
            inputs[:2] = [[tuple(map(int.__add__, first, second))]]
        dwords = [dword for item in inputs for dword in item]
        if _CROSSES_LANES.search(name):
            active = self._active()
            return self._splat(_mix(_number(name), salt, *[d[n] for d in dwords for n in active]))
        return tuple(
            _mix(_number(name), salt, *lane) for lane in zip(*dwords, self.lanes, strict=True)
        )

    def _packed(self, instr: MachineInstr, desc: InstrDesc, result: Reg) -> None:
        halves = []
        for half in (0, 1):
            inputs = []
            for name in (name for name in ("src0", "src1", "src2") if name in desc.index):
                bits = desc.imm(instr, f"{name}_modifiers") or 0
                dwords = self._read(desc.operand(instr, name), 2)
                if desc.name == "V_PK_MOV_B32" and name == f"src{half}":
                    halves.append(dwords[bits >> 2 & 1])
                inputs.append([self._splat(bits >> half & 1), dwords[bits >> 2 + half & 1]])
            if desc.name != "V_PK_MOV_B32":
                halves.append(self._hash(desc.name, inputs, desc.imm(instr, "clamp") or 0))
        self._write(result, halves)

    def _half_of_pair(self, instr: MachineInstr, desc: InstrDesc, letter: str) -> Dword:
        opcode = desc.vopd_halves[letter == "Y"]
        names = [name for name in desc.index if letter in name and not name.startswith("vdst")]
        inputs = [
            self._read(desc.operand(instr, name)) + self._read(Imm(bits or 0))
            for name in names
            if not name.endswith("_modifiers")
            for bits in [desc.imm(instr, f"{name}_modifiers")]
        ]
        if opcode == "V_MOV_B32_e32":
            return inputs[0][0]
        if "CNDMASK" in opcode and len(inputs) == 2:
            inputs.append(self._read(Reg("$vcc_lo")))
        return self._hash(opcode, inputs, letter == "Y" and (desc.imm(instr, "bitop3") or 0))

    def _operation(
        self, instr: MachineInstr, desc: InstrDesc, results: list[Reg], sources: Sequence[object]
    ) -> None:
        inputs = []
        for place, source in enumerate(sources, len(results)):
            label = desc.operands[place].name if place < len(desc.operands) else ""
            if not label.endswith("_modifiers"):
                bits = desc.imm(instr, f"{label}_modifiers") or 0
                inputs.append([*self._read(source), self._splat(bits)])
        implicit = [op for op in instr.operands if isinstance(op, Reg) and op.is_implicit]
        implicit = [op for op in implicit if "gpr" not in op.name or "Return" in desc.flags]
        inputs += [self._read(op) for op in implicit if op.is_use and op.name != "$exec"]
        spaces = {0 if op.is_ordered else op.address_space for op in instr.memory_operands}
        spaces = {space if space in self.memory else 1 for space in spaces} or {0}
        if 0 in spaces or "VALU" in desc.flags:
            spaces = set(self.memory)
        is_loaded = "MayLoad" in desc.flags and not any(
            m.is_invariant for m in instr.memory_operands
        )
        memory = tuple(self.memory[space] for space in sorted(spaces))
        value = self._hash(desc.name, inputs, memory if is_loaded else 0)
        is_vector = not desc.flags.isdisjoint(("VALU", "VMEM", "DS", "Return"))
        lanes = self._active() if is_vector else [0]
        if not is_vector:
            value = self._splat(value[0])
        if not desc.flags.isdisjoint(("MayStore", "SideEffects", "Branch")):
            self.shown.append(shown := _mix(*[value[lane] for lane in lanes]))
            if lanes:
                self.memory |= {space: _mix(self.memory[space], shown) for space in spaces}
        if desc.name.startswith("V_CMP"):
            value = self._splat(sum((value[lane] & 1) << lane for lane in lanes))
        written = results + [op for op in implicit if op.is_def and "cnt" not in op.name]
        for number, result in enumerate(written):
            dwords = [
                value
                if desc.name.startswith("V_CMP")
                else tuple(_mix(x, number, at) for x in value)
                for at in range(len(self.keys(result)))
            ]
            self._write(result, dwords)
