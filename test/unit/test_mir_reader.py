"""Reading MIR: what is accepted, what it becomes, and what is refused where."""

import csv
import pickle
import random
import re

import pytest
from support import INPUTS, dump_text, kernel, llc, mir_text

from mirtools.mir import (
    BlockRef,
    Imm,
    LiveIn,
    MemOperand,
    MirError,
    Reg,
    RegFlag,
    Successor,
    Symbolic,
    format_mir,
    format_mir_exactly,
    parse_instruction,
    parse_mir,
    read_mir,
    text,
)
from mirtools.passes import Stage
from mirtools.target.prepare import prepare

with (INPUTS / "syntax.tsv").open() as table:
    VERDICTS = {row["case"]: row for row in csv.DictReader(table, delimiter="\t")}
ACCEPTED = [case for case, row in VERDICTS.items() if row["llc"] == "ok"]
# What llc refuses and so do we, with the line. We read the rest of what it refuses.
REFUSED = {
    "duplicate_key": 4,
    "hex_immediate": 5,
    "missing_explicit": 5,
    "missing_implicit": 5,
    "uppercase_register": 5,
}
SMALL_KERNEL = kernel("gfx1250/mx_fp8_divergent_2x2")


def syntax_case(case):
    return INPUTS / "syntax" / f"{case}.mir"


def instructions(module):
    return [[instr.content for instr in function.walk()] for function in module.functions]


def error_of(source):
    with pytest.raises(MirError) as caught:
        prepare(parse_mir(source, "in.mir"), "gfx1250")
    return caught.value


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_llc_accepts_is_read_and_kept(case):
    module = read_mir(syntax_case(case))
    assert len(module.functions) == int(VERDICTS[case]["functions"])
    assert text.encode(format_mir_exactly(module)) == syntax_case(case).read_bytes()


@pytest.mark.parametrize("case", ACCEPTED)
def test_llc_reads_the_reprinted_case_as_the_original(case):
    original = syntax_case(case).read_bytes().decode()
    reprinted = format_mir(parse_mir(original), reprint=True)
    first, second = (llc(x, "gfx1250", "-x=mir", "-run-pass=none") for x in (original, reprinted))
    assert first == second


@pytest.mark.parametrize("case", [case for case in VERDICTS if case not in ACCEPTED])
def test_what_llc_refuses_is_refused_at_its_line_or_read(case):
    source = text.decode(syntax_case(case).read_bytes())
    if case in REFUSED:
        assert error_of(source).position.line == REFUSED[case]
    else:
        assert format_mir_exactly(parse_mir(source)) == source


@pytest.mark.parametrize("stage", list(Stage))
def test_every_instruction_of_a_dump_is_reprinted_as_llc_printed_it(stage):
    dump = dump_text(SMALL_KERNEL, stage)
    module = parse_mir(dump)
    assert format_mir_exactly(module) == dump
    printed = [(str(instr), instr.source.code) for instr in module.functions[0].walk()]
    assert len(printed) > 100
    assert [ours for ours, _ in printed] == [theirs for _, theirs in printed]


WAYS_OF_SAVING = {
    "crlf": lambda source: source.replace("\n", "\r\n"),
    "cr": lambda source: source.replace("\n", "\r"),
    "mixed endings": lambda source: source.replace("exec\n", "exec\r\n"),
    "bom": lambda source: "\ufeff" + source,
    "no final newline": str.rstrip,
    "blank lines": lambda source: "\n" + source.replace("\n", "\n\n"),
    "trailing blanks": lambda source: source.replace("\n", " \t\n"),
    "no trailing blanks": lambda source: re.sub(r" +\n", "\n", source),
    "title": lambda source: "# caf\udce9 \u2028 \x0c notes\n" + source,
    "comments": lambda source: source.replace("exec\n", "exec ; why, {not} = 'this'\n"),
    "tabs": lambda source: re.sub(r"(?m)^    (?=[$%A-Z])", "\t\t", source),
}


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
def test_a_way_of_saving_changes_nothing(way):
    clean = dump_text(SMALL_KERNEL, Stage.PRE_SCHED)
    saved = WAYS_OF_SAVING[way](clean)
    ours, theirs = parse_mir(saved), parse_mir(clean)
    assert saved != clean
    assert format_mir_exactly(ours) == saved
    for module in (ours, parse_mir(format_mir(ours))):
        assert prepare(module).cpu == "gfx1250"
        prepare(theirs)
        assert instructions(module) == instructions(theirs)
        function, reference = module.functions[0], theirs.functions[0]
        assert function.virtual_registers == reference.virtual_registers
        assert function.attributes == reference.attributes
        assert function.header.get("frameInfo") == reference.header.get("frameInfo")


@pytest.mark.parametrize(
    ("spelling", "operand"),
    [
        ("killed renamable $vgpr1", Reg("$vgpr1", RegFlag.KILL | RegFlag.RENAMABLE)),
        ("implicit-def dead $scc", Reg("$scc", RegFlag.IMPLICIT | RegFlag.DEF | RegFlag.DEAD)),
        ("undef %7.sub1:vreg_64", Reg("%7", RegFlag.UNDEF, "sub1", "vreg_64")),
        ("%name(tied-def 0)", Reg("%name", tied_def=0)),
        ("%3:_(<2 x s16>)", Reg("%3", reg_class="_", type="<2 x s16>")),
        ("-18446744073709551615", Imm(-18446744073709551615)),
        ("%bb.12", BlockRef(12)),
        ("%stack.0.buffer", Symbolic("stack", "%stack.0.buffer")),
        ("%subreg.sub0", Symbolic("subreg", "%subreg.sub0")),
        ('&"a, b = c ; {"', Symbolic("symbol", '&"a, b = c ; {"')),
        ("!DIExpression(DW_OP_plus, 1)", Symbolic("metadata", "!DIExpression(DW_OP_plus, 1)")),
    ],
)
def test_operand(spelling, operand):
    instr = parse_instruction(f"ANY 0, {spelling}")
    assert instr.operands == (Imm(0), operand)
    assert str(instr) == f"ANY 0, {spelling}"


def test_the_parts_of_an_instruction():
    instr = parse_instruction(
        "%1, dead %2 = nuw nsw ANY %0, mmra !3, debug-location !4 :: "
        "(volatile load acquire (<4 x s32>) from %ir.p - 8, align 8, addrspace 3), (store (s8))"
    )
    assert [operand.name for operand in instr.defs()] == ["%1", "%2"]
    assert (instr.opcode, instr.flags, instr.uses()) == ("ANY", ("nuw", "nsw"), [Reg("%0")])
    assert instr.annotation("debug-location") == "!4"
    load, store = instr.memory_operands
    assert (load.base, load.offset, load.size, load.address_space) == ("%ir.p", -8, 16, 3)
    assert (load.is_load, load.is_ordered, store.is_store, store.is_ordered) == (1, 1, 1, 0)


def test_an_offset_with_no_base_is_written_as_llc_reads_it():
    assert str(MemOperand(("load",), "s32", offset=4)) == "(load (s32) from unknown-address + 4)"


def test_headings_and_bundles():
    body = """
        bb.0.entry (align 16):
          successors: %bb.7(0x40000000), %bb.0
          liveins: $vgpr0, $sgpr0_sgpr1:0x3
          BUNDLE {
            S_NOP 1
            S_NOP 2
          }
        bb.7:
    """
    first, second = parse_mir(mir_text(body)).functions[0].blocks
    assert (first.name, first.attributes) == ("entry", ("align 16",))
    assert first.successors == (Successor(7, 1 << 30), Successor(0))
    assert first.live_ins == (LiveIn("$vgpr0"), LiveIn("$sgpr0_sgpr1", 3))
    assert [str(instr) for instr in first.walk()] == ["BUNDLE", "S_NOP 1", "S_NOP 2"]
    assert (len(first.instructions), second.number, second.successors) == (1, 7, None)


def test_a_line_read_late_equals_one_read_at_once():
    """Digits are blurred to find a line's shape; that must never change what it means."""
    rng = random.Random(0)
    lines = [
        instr.source.code
        for stage in (Stage.SSA, Stage.PRE_EMIT)
        for instr in parse_mir(dump_text(SMALL_KERNEL, stage)).functions[0].walk()
        if "%bb." not in instr.source.code
    ]
    for line in [*lines, "G_FCONSTANT fp128 0xL0", "DBG_VALUE <0x7f>", "A7 :: (load 4 from @A7)"]:
        line = re.sub(r"\d", lambda digit: rng.choice([digit[0]] * 3 + ["7"]), line)
        try:
            expected = parse_instruction(line)
        except MirError:
            with pytest.raises(MirError):
                parse_mir(mir_text(line))
            continue
        (instr,) = parse_mir(mir_text(line)).functions[0].walk()
        assert (instr.opcode, instr.annotations) == (expected.opcode, expected.annotations)
        assert (instr.line, instr.as_read()[1]) == (5, line)
        assert (instr.content, instr.line, instr.is_edited) == (expected.content, 5, False)


def test_a_module_that_was_only_read_can_be_pickled():
    source = mir_text("$vgpr0 = V_MOV_B32_e32 1, implicit $exec\nS_ENDPGM 0")
    copy = pickle.loads(pickle.dumps(parse_mir(source)))
    assert instructions(copy) == instructions(parse_mir(source))
    assert format_mir_exactly(copy) == source


@pytest.mark.parametrize(
    ("body", "line", "column", "words"),
    [
        ("S_NOP 0\nS_NOP 0x1", 6, 11, "decimal integers"),
        ("S_NOP 1,, 2", 5, 5, "found nothing"),
        ("kiled $vgpr0 = IMPLICIT_DEF", 5, 5, "not a register flag"),
        ('INLINEASM &"open', 5, 16, "closing"),
        ("S_BRANCH %bb.4", 5, 14, "no block bb.4"),
        ("S_NOP 0 :: (lod (s32))", 5, 16, "memory operand"),
        ("BUNDLE {\nS_NOP 0", 5, 12, "no closing"),
        ("BUNDLE {\nBUNDLE {", 6, 12, "cannot nest"),
        ("BUNDLE { S_NOP 0\n} S_ENDPGM 0", 6, 7, "new line"),
        ("}", 5, 5, "closes no bundle"),
        ("bb.0:\nbb.0:", 5, 3, "defined twice"),
        ("S_NOP 0\nliveins: $vgpr0", 6, 5, "straight after"),
        ("S_NOP", 5, 5, "takes 1 explicit"),
        ("S_NOP $vgpr0", 5, 11, "must be an immediate"),
        ("$vgpr0 = COPY %bb.0", 5, 19, "must be a register"),
        ("S_CMP_EQ_U32 implicit-def $vcc, 0, implicit-def $scc", 5, 18, "cannot be implicit"),
        ("S_CMP_EQ_U32 def $sgpr0, 0, implicit-def $scc", 5, 18, "cannot be a definition"),
        ("$vgpr0 = V_MOV_B32_e32 %bb.0, implicit $exec", 5, 28, "must be a register"),
        ("$sgpr0 = S_ADDK_I32 7, 1, implicit-def $scc", 5, 25, "must be a register"),
        ("%0:sreg_1024 = S_MOV_B32 1", 5, 5, "writes 32 bits"),
        ("$vgpr1024 = IMPLICIT_DEF", 5, 5, "not a register"),
        ("%0 = IMPLICIT_DEF", 5, 5, "no register class"),
        ("undef %0.sub1:vgpr_32 = IMPLICIT_DEF", 5, 11, "no sub-register"),
    ],
)
def test_a_fault_in_a_body_is_pointed_at(body, line, column, words):
    error = error_of(mir_text(body))
    assert error.position[:3] == ("in.mir", line, column)
    assert words in error.message


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("name: |\n  f\n  g \n", 1, "of one line"),
        ("hello\n", 1, "expected a MIR key"),
        ("---\nbody: |\n", 2, "'name:'"),
        ("name: f\n---\nname: f\n", 3, "defined twice"),
        ("name: f\nbody: S_NOP 0\n", 2, "expected '|'"),
        ("name: f\n--- |\n  ; ir\n", 2, "must come first"),
        ("    alignment: 1\nname: f\n", 2, "expected a key"),
        (
            "name: f\nregisters: [{id: 0\nbody: |\n bb.0:\n  %0 = IMPLICIT_DEF\n",
            2,
            "not valid YAML",
        ),
        ("name: f\n".encode("utf-16").decode("latin-1"), 1, "UTF-16"),
    ],
)
def test_a_fault_in_the_file_is_pointed_at(source, line, words):
    error = error_of(source)
    assert error.position.line == line
    assert words in error.message


@pytest.mark.parametrize(
    "source",
    [
        mir_text("ANY " + "(" * 65 + ")" * 65),
        mir_text("ANY " + "(" * 100_000 + ")" * 100_000),
        mir_text("%0 = IMPLICIT_DEF", header="registers: " + "[" * 100_000 + "id:\n"),
        mir_text("%0 = IMPLICIT_DEF", header="registers:\n" + "- " * 100_000 + "id:\n"),
        mir_text("ANY " + "1" * text.MAX_LINE_LENGTH),
        mir_text("bb.0." + "() " * 100_000),
    ],
    ids=["parentheses", "many parentheses", "brackets", "dashes", "line", "label"],
)
def test_input_past_a_limit_is_refused(source):
    error = error_of(source)
    assert "the limit" in error.message
    assert len(str(error)) < 500


def test_bad_yaml_is_pointed_at_in_its_own_line():
    (function,) = parse_mir("name: f\nframeInfo:\n\ta: 1\n# note\n  b: 2\n").functions
    with pytest.raises(MirError) as caught:
        function.header.get("frameInfo")
    assert caught.value.position.line == 5


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    (tmp_path / "large.mir").write_text("\n" * (1 << 20) + "name: f")
    with pytest.raises(MirError, match="over the limit of 1 MiB"):
        read_mir(tmp_path / "large.mir")
