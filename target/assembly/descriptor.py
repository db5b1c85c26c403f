"""Bring what a file states about a function into line with its rewritten code.

The counts stand in the kernel descriptor, the metadata, llc's `.set` symbols and its comments.
A count that was larger than the old code needed is never lowered: it may be a callee's, or be
meant to limit occupancy. The SGPR count only grows, since it covers those that the launch fills.
"""

import re
from typing import NamedTuple

from mirtools.mir import MachineFunction, Reg
from mirtools.target.assembly.code import Code
from mirtools.target.assembly.sizes import block_bytes
from mirtools.target.occupancy import Occupancy
from mirtools.target.registers import numbered_register

# What precedes the value, the value, and any comment.
_STATED = re.compile(r"(.*?(?:[:,=]\s*|\.amdhsa_\w+\s+))([^;:]*?)(\s*(?:;.*)?)")
_SET = re.compile(r'(\s*\.set\s+(?:"[^"]*"|[^,]*),\s*)([^;]*?)(\s*(?:;.*)?)')
_AGPR_ALIGNMENT = 4
_PREFETCH_BYTES = 128
_LARGEST_PREFETCH = 255
_SGPR_GRANULE = 8
_SPILL_STORES = {".vgpr_spill_count": "SCRATCH_STORE_", ".sgpr_spill_count": "V_WRITELANE_"}
_HIDES_REGISTERS = frozenset({"Call", "Unknown"})


class Usage(NamedTuple):
    """One more than the highest register of each bank that the code names."""

    vgprs: int
    agprs: int
    sgprs: int
    uses_vcc: bool

    @classmethod
    def of(cls, function: MachineFunction) -> "Usage":
        names = {op.name for instr in function.walk() for op in instr.operands if type(op) is Reg}
        counts = {"vgpr": 0, "agpr": 0, "sgpr": 0, "ttmp": 0}
        for register in filter(None, map(numbered_register, names)):
            counts[register.bank] = max(counts[register.bank], register.first + register.dwords)
        uses_vcc = any(name.startswith("$vcc") for name in names)
        return cls(counts["vgpr"], counts["agpr"], counts["sgpr"], uses_vcc)

    @property
    def accum_offset(self) -> int:
        return _round_up(max(self.vgprs, 1), _AGPR_ALIGNMENT)

    @property
    def total(self) -> int:
        return self.accum_offset + self.agprs if self.agprs else self.vgprs


def restated_lines(code: Code, before: MachineFunction, after: MachineFunction) -> dict[int, str]:
    """The new text of each line that `after` outdates, by its number."""
    figures = _Figures(code, before.name)
    old, new = Usage.of(before), Usage.of(after)
    if new != old:
        hides = any(
            not _HIDES_REGISTERS.isdisjoint(code.target.desc(i).flags) for i in after.walk()
        )
        _restate_registers(figures, after, old, new, hides)
    _restate_size(figures, before, after)
    _restate_spills(figures, before, after)
    return figures.changed


class _Figures:
    """The lines that state one function's figures, by key."""

    def __init__(self, code: Code, name: str) -> None:
        self.code = code
        self.lines = code.bodies[name].figure_lines
        self.changed: dict[int, str] = {}

    def _matches(self, key: str) -> list[tuple[int, re.Match[str]]]:
        texts = [(at, self.code.lines[at - 1].rstrip()) for at in self.lines.get(key, ())]
        found = [(at, _SET.fullmatch(text) or _STATED.fullmatch(text)) for at, text in texts]
        return [(number, match) for number, match in found if match]

    def get(self, *keys: str) -> int | None:
        """The first of these that is stated as a number."""
        values = (match[2] for key in keys for _, match in self._matches(key))
        return next((int(value) for value in values if value.isdecimal()), None)

    def put(self, value: int, *keys: str) -> None:
        """A formula is kept if it derives from llc's symbols, and is otherwise given a floor."""
        for key in keys:
            for number, match in self._matches(key):
                text, is_comment = match[2], match[1].lstrip().startswith(";")
                is_derived = key.startswith(".amdhsa") and re.search(r"\.num\w+gpr|\.uses_", text)
                if text.isdecimal():
                    self.changed[number] = f"{match[1]}{value}{match[3]}"
                elif not (is_comment or is_derived):
                    self.changed[number] = f"{match[1]}max({value}, {text}){match[3]}"

    def add(self, more: int, *keys: str) -> None:
        for key in keys:
            if (value := self.get(key)) is not None:
                self.put(value + more, key)


def _restate_spills(figures: _Figures, before: MachineFunction, after: MachineFunction) -> None:
    """llc counts the registers that its spills store."""
    for key, store in _SPILL_STORES.items():
        if stated := figures.get(key):
            old, new = (_dwords_stored(function, store) for function in (before, after))
            if new < old:
                figures.put(max(stated - old + new, 0), key)


def _dwords_stored(function: MachineFunction, store: str) -> int:
    sources = (instr.uses()[0] for instr in function.walk() if instr.opcode.startswith(store))
    return sum(max(source.name.count("gpr"), 1) for source in sources)


def _restate_registers(
    figures: _Figures, function: MachineFunction, old: Usage, new: Usage, hides: bool
) -> None:
    code = figures.code
    files = code.target.hardware.registers
    if "amdpal." in code.metadata and any(map(int.__gt__, new, old)):
        raise function.error(None, "the register counts of PAL metadata cannot be raised")

    def settled(needed: int, was_needed: int, stated: int | None) -> int:
        is_floor = hides or (stated is not None and stated > was_needed)
        return max(needed, was_needed, stated or 0) if is_floor else needed

    descriptor = code.descriptors.get(function.name, {})
    vgprs = settled(new.vgprs, old.vgprs, figures.get("num_vgpr", "NumVgprs"))
    agprs = settled(new.agprs, old.agprs, figures.get("num_agpr", "NumAgprs", ".agpr_count"))
    counted = Usage(vgprs, agprs, new.sgprs, new.uses_vcc)
    offset = settled(counted.accum_offset, old.accum_offset, descriptor.get("accum_offset"))
    total = offset + agprs if agprs else vgprs
    allocated = settled(max(total, 1), max(old.total, 1), descriptor.get("next_free_vgpr"))
    if files.agprs:
        # The assembler wants the offset to lie within the allocation.
        allocated = max(allocated, offset - _AGPR_ALIGNMENT + 1)
    if allocated > files.vgprs + files.agprs:
        raise function.error(None, f"the code would need {allocated} vector registers")
    if (new.vgprs, new.agprs) != (old.vgprs, old.agprs):
        figures.put(vgprs, "num_vgpr", "NumVgprs")
        figures.put(agprs, "num_agpr", "NumAgprs", ".agpr_count")
        figures.put(settled(total, old.total, figures.get(".vgpr_count")), ".vgpr_count")
        figures.put(total, "TotalNumVgprs")
        figures.put(allocated, ".amdhsa_next_free_vgpr", "NumVGPRsForWavesPerEU")
        figures.put(offset, ".amdhsa_accum_offset", "AccumOffset")
        figures.put(offset // _AGPR_ALIGNMENT - 1, "COMPUTE_PGM_RSRC3_GFX90A:ACCUM_OFFSET")
        figures.put(_round_up(allocated, files.granule) // files.granule - 1, "VGPRBlocks")
    sgprs = _restate_scalars(figures, old, new, descriptor)
    if (stated := figures.get("Occupancy")) is not None:
        occupancy = Occupancy.of(function, code.target, code.resources[function.name].lds_bytes)
        was = occupancy.waves(descriptor.get("next_free_vgpr", old.total), 0, old.sgprs)
        waves = occupancy.waves(allocated, 0, sgprs)
        if waves != was:
            figures.put(waves if stated == was else min(waves, stated), "Occupancy")


def _restate_scalars(figures: _Figures, old: Usage, new: Usage, descriptor: dict[str, int]) -> int:
    numbered = max(old.sgprs, figures.get("numbered_sgpr") or 0)
    more = max(new.sgprs - numbered, 0)
    if more:
        figures.put(new.sgprs, "numbered_sgpr")
        figures.put(max(new.sgprs, descriptor.get("next_free_sgpr", 0)), ".amdhsa_next_free_sgpr")
    if new.uses_vcc and not old.uses_vcc and not descriptor.get("reserve_vcc", 1):
        figures.put(1, "uses_vcc", ".amdhsa_reserve_vcc")
        more += 2 * ((figures.get(".sgpr_count") or 0) <= numbered)
    if more:
        figures.add(more, ".sgpr_count", "TotalNumSgprs", "NumSgprs")
        total = (figures.get("TotalNumSgprs", "NumSgprs") or 0) + more
        total = max(total, figures.get("NumSGPRsForWavesPerEU") or 0)
        figures.put(total, "NumSGPRsForWavesPerEU")
        if figures.get("SGPRBlocks"):
            figures.put(_round_up(total, _SGPR_GRANULE) // _SGPR_GRANULE - 1, "SGPRBlocks")
    return max(new.sgprs, numbered)


def _restate_size(figures: _Figures, before: MachineFunction, after: MachineFunction) -> None:
    target = figures.code.target
    old, new = (sum(block_bytes(block, target) for block in f.blocks) for f in (before, after))
    figures.add(new - old, "codeLenInByte")
    stated = figures.get(".amdhsa_inst_pref_size")
    # The instructions that are fetched at launch should not reach far beyond the code.
    lines = min(_round_up(new, _PREFETCH_BYTES) // _PREFETCH_BYTES, _LARGEST_PREFETCH)
    was_whole = stated is not None and stated * _PREFETCH_BYTES >= old
    if stated and (lines < stated or was_whole):
        figures.put(lines, ".amdhsa_inst_pref_size")


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step
