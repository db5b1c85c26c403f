"""Check that a kernel's descriptor and metadata cover its code, and find what it starts with."""

import re
from collections import Counter
from collections.abc import Iterator

from mirtools.check.findings import Finding, refuted, undecided
from mirtools.mir import LiveIn, MachineFunction, Reg
from mirtools.target import Target
from mirtools.target.assembly import Code
from mirtools.target.calls import is_called
from mirtools.target.counters import is_flat

_MOST_USER_SGPRS, _SIMDS = 32, 4
_SYSTEM_SGPRS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z", "workgroup_info")
_BANKS = ("vgpr", "agpr", "sgpr")
_SCRATCH = ("private_segment_fixed_size", "enable_private_segment")
_LIMITS = ("next_free_vgpr", "next_free_sgpr", "accum_offset")
_KERNEL_ENTRY = re.compile(r"^  - (?=\.)", re.M)
_STATED = re.compile(r"^(?:    )?\.(\w+): *['\"]?([\w.$]+)", re.M)


def entry_registers(descriptor: dict[str, int]) -> tuple[LiveIn, ...]:
    """The registers that hardware may fill. All work-item ids arrive in v0."""
    count = descriptor.get("user_sgpr_count", _MOST_USER_SGPRS)
    count += sum(descriptor.get(f"system_sgpr_{name}", 1) for name in _SYSTEM_SGPRS)
    count += descriptor.get("enable_private_segment", 1)
    return LiveIn("$vgpr0"), *(LiveIn(f"$sgpr{number}") for number in range(count))


def compare_descriptors(before: Code, after: Code, name: str) -> Iterator[Finding]:
    target = before.target
    old, new = (_used(code.module.function(name), target) for code in (before, after))
    if name not in before.descriptors or name not in after.descriptors:
        has_callers = is_called(name, before.lines)
        if has_callers and (more := [bank for bank in (*_BANKS, "vcc") if new[bank] > old[bank]]):
            yield undecided(f"it uses more of {more[0]} than its callers may have been given")
        return
    was, now = before.descriptors[name], after.descriptors[name]
    for key in (*_LIMITS, *_SCRATCH, "reserve_vcc"):
        is_open = key not in was or key not in now
        if is_open and (key in was or key in now or key in _LIMITS[:2]):
            yield undecided(f".amdhsa_{key} is not a number that can be compared")
            return
    # From MIR that has no IR, llc writes a descriptor that is too small and was never to be run.
    if was["next_free_vgpr"]:
        yield from _covers(now, new, target)
    if new["leaves"]:
        # What it does not name, a callee or an unknown word may use.
        given = [_given(descriptor, target) for descriptor in (was, now)]
        if any(given[1][bank] < given[0][bank] for bank in given[0]):
            yield refuted("the descriptor has fewer registers, which other code may need")
    stated = [_metadata_of(code, name) for code in (before, after)]
    if new["scratch"] or new["leaves"]:
        sizes = [side.get(_SCRATCH[0], 0) for side in stated]
        if any(now.get(key, 0) < was.get(key, 0) for key in _SCRATCH) or sizes[1] < sizes[0]:
            yield refuted("the kernel is given less scratch, and still uses it")
    total = -(-new["vgpr"] // 4) * 4 + new["agpr"] if new["agpr"] else new["vgpr"]
    for bank, count in {"vgpr": total, "agpr": new["agpr"], "sgpr": new["sgpr"]}.items():
        if stated[1].get(f"{bank}_count", count) < count:
            yield refuted(f"the metadata's .{bank}_count is below the {count} that the code uses")
    size = stated[1].get("max_flat_workgroup_size", 1)
    waves = -(-size // (target.wave_size * _SIMDS))
    files = target.hardware.registers
    most = files.vector_registers // max(waves, 1) // files.granule * files.granule
    if now["next_free_vgpr"] > max(most, was["next_free_vgpr"]):
        yield refuted(f"a workgroup of {size} threads leaves each wave only {most} VGPRs")


def _given(descriptor: dict[str, int], target: Target) -> dict[str, int]:
    total = descriptor["next_free_vgpr"]
    vgprs = descriptor.get("accum_offset", total) if target.hardware.registers.agprs else total
    return {
        "vgpr": min(vgprs, total),
        "agpr": max(total - vgprs, 0),
        "sgpr": descriptor["next_free_sgpr"],
        "vcc": descriptor.get("reserve_vcc", 1),
    }


def _covers(descriptor: dict[str, int], used: Counter[str], target: Target) -> Iterator[Finding]:
    for bank, count in _given(descriptor, target).items():
        if used[bank] > count:
            what = "VCC" if bank == "vcc" else f"{used[bank]} {bank.upper()}s"
            yield refuted(f"the code uses {what}, and the descriptor gives it {count}")


def _used(function: MachineFunction, target: Target) -> Counter[str]:
    """The registers of each bank; and whether it uses VCC or scratch, or leaves what we can see."""
    used = Counter[str]()
    names = {op.name for instr in function.walk() for op in instr.operands if type(op) is Reg}
    for register in filter(None, map(target.register, names)):
        used[register.bank] = max(used[register.bank], register.first + register.dwords)
    used["vcc"] = any(name.startswith("$vcc") for name in names)
    for desc in map(target.opcode, {instr.opcode for instr in function.walk()}):
        used["scratch"] |= "FlatScratch" in desc.flags or is_flat(desc)
        is_indexed = "MOVREL" in desc.name or "GPR_IDX" in desc.name
        leaves = "Call" in desc.flags or desc.name.startswith("S_SETPC")
        used["leaves"] |= leaves or is_indexed or desc.name.startswith(".")
    return used


def _metadata_of(code: Code, name: str) -> dict[str, int]:
    for entry in _KERNEL_ENTRY.split(code.metadata):
        stated = dict(_STATED.findall(entry))
        if stated.get("name") == name:
            return {key: int(value) for key, value in stated.items() if value.isdecimal()}
    return {}
