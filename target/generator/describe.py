"""Name the raw numbers that dump.cpp prints, and keep what a CPU's MIR can hold."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

from mirtools.target.generator.syntax import Json, describe_syntax

# Bit names in order, from LLVM 22's MCID enum and SIInstrFlags; "_" is an unused bit.
_GENERIC_FLAGS = """PreISel Variadic HasOptionalDef Pseudo Meta Return EHScopeReturn Call Barrier
Terminator Branch IndirectBranch Compare MoveImm MoveReg Bitcast Select DelaySlot FoldableAsLoad
MayLoad MayStore MayRaiseFPException Predicable NotDuplicable SideEffects Commutable
ConvertibleTo3Addr CustomInserter PostISelHook Rematerializable CheapAsAMove ExtraSrcRegAllocReq
ExtraDefRegAllocReq RegSequence ExtractSubreg InsertSubreg Convergent Add Trap VariadicOpsAreDefs
Authenticated"""
_TARGET_FLAGS = """SALU VALU SOP1 SOP2 SOPC SOPK SOPP VOP1 VOP2 VOPC VOP3 _ VOP3P VINTRP SDWA DPP
TRANS MUBUF MTBUF SMRD MIMG VIMAGE VSAMPLE EXP FLAT DS Spill _ LDSDIR VINTERP VOPD3 _ VM_CNT EXP_CNT
LGKM_CNT WQM DisableWQM Gather4 TENSOR_CNT SCALAR_STORE FIXED_SIZE ASYNC_CNT VOP3_OPSEL maybeAtomic
_ FPClamp IntClamp ClampLo ClampHi IsPacked D16Buf FlatGlobal FPDPRounding FPAtomic IsMAI IsDOT
FlatScratch IsAtomicNoRet IsAtomicRet IsWMMA TiedSourceNotRead IsNeverUniform GWS IsSWMMAC"""
_IMAGE_FLAGS = {"MIMG", "VIMAGE", "VSAMPLE"}
_RELATED_OPCODES = ("e32", "e64", "commuted", "early_clobber_form", "three_addr", "two_addr")
_BANK_BITS = {"vgpr": 4, "agpr": 8, "sgpr": 16}
_NUMBERED_REGISTER = re.compile(r"([VAS]GPR)(\d+)(?:(_LO16|_HI16)|(?:_\1\d+)*)")


def describe(raw: Json) -> Json:
    """The description of one CPU."""
    labels = _operand_labels(raw)
    opcodes = {
        opcode["name"]: _opcode(opcode, raw, labels)
        for index, opcode in enumerate(raw["ops"])
        if _appears_in_mir(opcode, index)
    }
    return {
        "llvm": raw["llvm"],
        "cpu": raw["cpu"],
        "features": raw["features"],
        "sched": raw["sched"],
        "subregs": {name: [offset, size] for name, offset, size in raw["subregs"]},
        "special_units": {
            name.lower(): units
            for name, units in raw["regs"]
            if name and not re.match(r"[VAS]GPR\d", name)
        },
        "classes": {item["name"].lower(): _register_class(item, raw) for item in raw["classes"]},
        "opcodes": opcodes,
        "mnemonics": describe_syntax(raw, opcodes),
    }


def _operand_labels(raw: Json) -> dict[int, str]:
    opcodes = {opcode["name"]: opcode for opcode in raw["ops"]}
    labels: dict[int, str] = {}
    for line in Path(__file__).with_name("operand_layouts.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        opcode, *names = line.split()
        for name, operand in zip(names, opcodes[opcode]["opnds"][: len(names)], strict=True):
            if name != "_" and labels.setdefault(operand[0], name) != name:
                raise ValueError(f"{opcode}: '{name}' is elsewhere called '{labels[operand[0]]}'")
    if sorted(labels) != list(range(raw["no_name"])) or len(set(labels.values())) != len(labels):
        raise ValueError("operand_layouts.txt must give each operand name exactly one label")
    return labels


def _bit_names(bits: int, names: str) -> list[str]:
    return [name for bit, name in enumerate(names.split()) if bits >> bit & 1]


def _appears_in_mir(opcode: Json, index: int) -> bool:
    generic = _bit_names(opcode["flags"], _GENERIC_FLAGS)
    if opcode["real"] < 0 or "PreISel" in generic:
        return False
    # VOPD and image instructions are the only real opcodes that MIR holds.
    real_in_mir = "vopd" in opcode or _IMAGE_FLAGS & set(_bit_names(opcode["ts"], _TARGET_FLAGS))
    return "Pseudo" in generic or bool(real_in_mir and opcode.get("decoded") == index)


def _flags(opcode: Json) -> list[str]:
    flags = _bit_names(opcode["flags"], _GENERIC_FLAGS) + _bit_names(opcode["ts"], _TARGET_FLAGS)
    if "_" in flags:
        raise ValueError(f"{opcode['name']} sets a flag that has no name")
    flags += opcode["is"]
    if "vopd" in opcode:
        flags.append("VOPD")
    if "XDL" in flags and {"IsWMMA", "IsSWMMAC"} & set(flags):
        flags.append("XDLWMMA")
    if ({"MUBUF", "MTBUF", "FLAT"} | _IMAGE_FLAGS) & set(flags):
        flags.append("VMEM")
    return flags


def _opcode(opcode: Json, raw: Json, labels: dict[int, str]) -> Json:
    opcodes, flags = raw["ops"], _flags(opcode)
    record = {
        "defs": opcode["defs"],
        "size": opcodes[opcode["real"]]["size"],
        "flags": flags,
        "sched": opcode["sched"],
        "operands": [
            [labels.get(name, ""), raw["classes"][rc]["name"].lower() if rc >= 0 else "", *rest]
            for name, rc, *rest in opcode["opnds"]
        ],
        "implicit_defs": ["$" + name.lower() for name in opcode["idefs"]],
        "implicit_uses": ["$" + name.lower() for name in opcode["iuses"]],
    }
    if "msb" in opcode and "1024-addressable-vgprs" in raw["features"]:
        record["msb"] = _msb_slots(opcode, flags, labels)
    if "copy" in opcode:
        record["sched_by_copy"] = {key.lower(): value for key, value in opcode["copy"].items()}
    if "variant" in opcode:
        ((first, second, grid),) = [pair for pair in opcode["variant"] if len(set(pair[2])) > 1]
        record["sched_by_imm"] = [first, second, [grid[row : row + 5] for row in range(0, 25, 5)]]
    record["related"] = {
        key: opcodes[opcode[key]]["name"]
        for key in _RELATED_OPCODES
        if key in opcode and opcodes[opcode[key]]["real"] >= 0
    }
    if "vopd" in opcode:
        record["vopd"] = [opcodes[half]["name"] for half in opcode["vopd"]]
    return record


def _msb_slots(opcode: Json, flags: list[str], labels: dict[int, str]) -> list[list[int]]:
    names = [operand[0] for operand in opcode["opnds"]]
    slots = [
        [names.index(table[slot]) for table in opcode["msb"] if table[slot] in names]
        for slot in range(4)
    ]
    if "VOP2" in flags or ("VOP3" in flags and "HasE32" in flags):
        # The tied src2 of these has no field of its own: it follows the destination.
        slots[2] = [
            index
            for index in slots[2]
            if labels[names[index]] != "src2" or opcode["opnds"][index][3] < 0
        ]
    return slots


def _register_class(item: Json, raw: Json) -> Json:
    runs, special = _member_runs(raw["regs"][member][0] for member in item["members"])
    return {
        "bits": item["bits"],
        "allocatable": item["allocatable"],
        "banks": [bank for bank, bit in _BANK_BITS.items() if item["ts"] & bit],
        "runs": runs,
        "special": special,
    }


def _member_runs(names: Iterable[str]) -> tuple[list[list[Any]], list[str]]:
    """Runs of [bank, dwords, half, first, last, stride], and the irregular registers by name."""
    groups: dict[tuple[str, int, str], list[int]] = defaultdict(list)
    special = []
    for name in names:
        if match := _NUMBERED_REGISTER.fullmatch(name):
            half = (match[3] or "").lower().lstrip("_")
            groups[match[1].lower(), name.count(match[1]), half].append(int(match[2]))
        else:
            special.append("$" + name.lower())
    runs = []
    for shape, firsts in groups.items():
        firsts.sort()
        stride = math.gcd(*(after - before for before, after in pairwise(firsts))) or 1
        start = firsts[0]
        for before, after in pairwise([*firsts, -1]):
            if after != before + stride:
                runs.append([*shape, start, before, stride])
                start = after
    return runs, special
