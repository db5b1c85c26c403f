"""Learn how each opcode is printed, from the samples that dump.cpp had LLVM print.

A *form* is `[opcode, fields, keywords]`. Each comma-separated field is the index of the operand
printed there, or fixed text such as `off`. `keywords` are words such as `offen` that belong to
the opcode. A VOPD's mnemonic is `x::y`, and its fields are those of both halves.
"""

import re
from collections import defaultdict
from typing import Any

Json = dict[str, Any]

_COMMENT = re.compile(r"/\*.*?\*/")
_GROUP = re.compile(r"\(.*?\)|\[.*?\]")
_KEYWORDS = ("idxen", "offen", "tfe", "lds")
_ENCODING_SUFFIX = re.compile(r"_(e32|e64|e64_dpp|dpp|sdwa)$")


def describe_syntax(raw: Json, opcodes: Json) -> Json:
    """For each mnemonic, its forms: first the one that llc would have printed it from."""
    samples = [
        sample
        for sample in raw["ops"]
        if "asm" in sample
        and sample["name"] in opcodes
        and _exists(sample, opcodes[sample["name"]]["flags"], raw["cpu"])
    ]
    samples.sort(key=lambda sample: _preference(sample, opcodes[sample["name"]], raw))
    printed: dict[str, list[Any]] = defaultdict(list)
    shortened: dict[str, list[Any]] = defaultdict(list)
    for sample in samples:
        mnemonic, form = _form(sample, opcodes[sample["name"]])
        printed[mnemonic].append(form)
        if match := _ENCODING_SUFFIX.search(mnemonic):
            shortened[mnemonic[: match.start()]].append(form)
        elif "VOP3" in opcodes[sample["name"]]["flags"]:
            shortened[mnemonic + "_e64"].append(form)
    return {
        mnemonic: {"forms": printed[mnemonic] + shortened[mnemonic]}
        for mnemonic in sorted({*printed, *shortened})
    }


def _exists(sample: Json, flags: list[str], cpu: str) -> bool:
    if "VOPD" in flags:
        return bool(sample["name"].endswith(cpu))
    # A 64-bit DPP sample is rejected only for its lane pattern, and one with 16-bit registers
    # only because LLVM 22 does not use them by default, as later releases do.
    return bool(sample["decoded"] >= 0 or "DPP" in flags or "_t16" in sample["name"])


def _preference(sample: Json, record: Json, raw: Json) -> tuple[object, ...]:
    """Several pseudos may share an encoding. The lowest key is the one that llc selects."""
    name = sample["name"]
    return (
        ("_VBUFFER" in name) != ("restricted-soffset" in raw["features"]),
        "$m0" in record["implicit_uses"],
        not any(operand[3] >= 0 for operand in record["operands"]),
        record["size"],
        "DPP" in record["flags"] or "SDWA" in record["flags"],
        sample["decoded"] != sample["real"],
        len(name),
        name,
    )


def _form(sample: Json, record: Json) -> tuple[str, list[Any]]:
    mnemonic, fields, words = _split(sample["asm"])
    if "SOPP" in record["flags"]:
        # The one immediate has a syntax of its own, and may be left out.
        return mnemonic, [sample["name"], list(range(len(record["operands"]))), []]
    layout: list[int | str] = list(fields)
    for index, probe in enumerate(sample["probes"][: len(record["operands"])]):
        changed = _split(probe)[1]
        for place, (before, after) in enumerate(zip(fields, changed, strict=False)):
            is_modifier = record["operands"][index][0].endswith("_modifiers")
            if before != after and not is_modifier:
                layout[place] = index
    return mnemonic, [sample["name"], layout, [word for word in _KEYWORDS if word in words]]


def _split(text: str) -> tuple[str, list[str], list[str]]:
    """The mnemonic, the comma-separated fields, and the words after the last one."""
    text = _GROUP.sub(lambda match: re.sub("[ ,:]", "_", match[0]), _COMMENT.sub("", text))
    mnemonics, fields, words = [], [], []
    for half in text.split("::"):
        mnemonic, *tokens = half.replace(",", " ").split()
        count = half.count(",") + 1
        if count == 1 and (not tokens or ":" in tokens[0] or tokens[0] in ("gds", "glc", "sc0")):
            count = 0
        mnemonics.append(mnemonic)
        fields += tokens[:count]
        words += tokens[count:]
    return "::".join(mnemonics), fields, words
