"""The rules that one instruction breaks alone, and the one on how a kernel begins."""

from collections import Counter
from collections.abc import Iterator

from mirtools.check.lint.findings import Fault
from mirtools.mir import MachineFunction
from mirtools.target import errata
from mirtools.target.entry import ENTRY_SGPRS, find_entry_sequence
from mirtools.target.errata import Erratum
from mirtools.target.footprint import spell_registers
from mirtools.target.issued import Issued, IssuedCode
from mirtools.target.kernel import Kernel
from mirtools.target.vopd import register_conflict, scalar_conflict, wide_pair_fault


def check_known(code: IssuedCode) -> Iterator[Fault]:
    counts = Counter(item.desc.name for item in code if item.desc.is_unknown)
    for item in code if counts else ():
        if count := counts.pop(item.desc.name, 0):
            message = f"cannot be checked: not a {code.target.cpu} instruction that LLVM 22 knows"
            yield Fault("warning", "unknown-instruction", item.instr, message + _others(count))


def _others(count: int) -> str:
    return f" ({count} lines have it)" if count > 1 else ""


def check_vopd(code: IssuedCode) -> Iterator[Fault]:
    for instr, desc, _, _ in code:
        if desc.vopd_halves:
            operands = instr.operands
            if conflict := register_conflict(desc, operands) or scalar_conflict(desc, operands):
                yield Fault("error", "vopd", instr, conflict)
            elif fault := wide_pair_fault(desc, operands):
                yield Fault("warning", "vopd-wide", instr, fault)


def check_errata(code: IssuedCode) -> Iterator[Fault]:
    listed, kernel = code.target.hardware.hazards.errata, Kernel.of(code.function, code.target)
    if Erratum.ENTRY_SEQUENCE in listed and kernel.is_whole_kernel:
        yield from _check_entry(code)
    if Erratum.STEPPING_A0 in listed:
        yield from _check_stepping(code)
    for item in code:
        instr, desc = item.instr, item.desc
        if Erratum.BF16_CONSTANT in listed and errata.bf16_sources(desc):
            yield from _check_bf16_constants(item, kernel)
        elif Erratum.ADD_PC in listed and desc.name == errata.ADD_PC:
            message = "s_add_pc_i64 is broken; jump with s_get_pc_i64, an add and s_set_pc_i64"
            yield Fault("error", "add-pc", instr, message)
        elif Erratum.ENDLESS_SLEEP in listed and errata.sleeps_for_ever(instr):
            message = f"may not sleep for ever; the longest sleep is {errata.LONGEST_SLEEP}"
            yield Fault("error", "endless-sleep", instr, message)
        elif Erratum.PACKED_OP_SEL in listed and errata.has_bad_op_sel(instr, desc):
            message = "this op_sel may spoil the low half; exchange the sources, or unpack it"
            yield Fault("warning", "packed-op-sel", instr, message)
        elif Erratum.CONVERT_OVERLAP in listed and (
            shared := errata.converts_onto_source(instr, desc)
        ):
            message = f"writes {spell_registers(shared)} before it has read its sources there"
            yield Fault("error", "convert-overlap", instr, message)


def _check_entry(code: IssuedCode) -> Iterator[Fault]:
    first = next((item.instr for item in code), None)
    if first and not find_entry_sequence(item.instr for item in code):
        message = (
            "a kernel must begin with s_mov_b64 s[64:65], 0; v_nop; "
            "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"
        )
        yield Fault("error", "entry-sequence", first, message)


def check_entry_sgprs(function: MachineFunction, descriptor: dict[str, int]) -> Iterator[Fault]:
    count = descriptor.get("next_free_sgpr", ENTRY_SGPRS)
    for instr in find_entry_sequence(function.walk())[: count < ENTRY_SGPRS]:
        message = f"the descriptor counts {count} SGPRs, and the entry sequence needs {ENTRY_SGPRS}"
        yield Fault("error", "entry-sequence", instr, message)


def _check_stepping(code: IssuedCode) -> Iterator[Fault]:
    lacking = [(item, what) for item in code if (what := errata.missing_on_a0(*item[:2]))]
    counts = Counter(item.desc.name for item, _ in lacking)
    for item, what in lacking:
        if count := counts.pop(item.desc.name, 0):
            message = f"needs stepping B0 or later: A0 lacks {what}{_others(count)}"
            yield Fault("warning", "stepping", item.instr, message)


def _check_bf16_constants(item: Issued, kernel: Kernel) -> Iterator[Fault]:
    for constant in errata.bf16_constants(item.instr, item.desc):
        reads_zero = f"hardware keeps the constant in {constant.source} in its upper half"
        if constant.meant(kernel.expects_low_bf16) != constant.supplied():
            message = f"{reads_zero}, so this reads 0; select that half with op_sel"
            yield Fault("error", "bf16-constant", item.instr, message)
        elif 0 in constant.supplied():
            half = "high" if constant.selects_upper[0] else "low"
            message = (
                f"{reads_zero}, so the {half} result is computed from 0; "
                "LLVM up to 24 writes this when it means the opposite"
            )
            yield Fault("warning", "bf16-constant", item.instr, message)
