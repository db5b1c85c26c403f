"""Editing MIR, and what the two writers make of it."""

import random

import pytest
from support import dump_text, kernel, llc, mir_text

from mirtools.mir import (
    Imm,
    LiveIn,
    MachineBasicBlock,
    MachineInstr,
    format_mir,
    format_mir_exactly,
    parse_instruction,
    parse_mir,
)
from mirtools.passes import Stage
from mirtools.target.prepare import prepare

SOURCE = """\
# title
---
name:    f # the only one
laterKey: [1,
  2]
body: |
  bb.0:
    liveins: $vgpr0
    ; about the first
    S_NOP    1  ; one

    S_NOP    2
    BUNDLE {
      S_NOP    3
      S_NOP    4
    }
    ; the end
"""


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def edited(request):
    """Apply an edit to SOURCE, and return the exact writer's text with LF endings."""

    def apply(edit):
        module = parse_mir(SOURCE.replace("\n", request.param))
        function = module.functions[0]
        edit(function, function.blocks[0], list(function.walk()))
        lines = format_mir_exactly(module).split(request.param)
        assert not any("\r" in line or "\n" in line for line in lines)
        return "\n".join(lines)

    return apply


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        (lambda f, b, i: i[0].set_operand(0, Imm(9)), "S_NOP    1  ; one", "S_NOP 9"),
        (lambda f, b, i: i[0].set_operand(0, Imm(1)), "", ""),
        (lambda f, b, i: setattr(i[1], "opcode", "S_SLEEP"), "S_NOP    2", "S_SLEEP 2"),
        (lambda f, b, i: setattr(i[1], "flags", ("nomerge",)), "S_NOP    2", "nomerge S_NOP 2"),
        (lambda f, b, i: b.remove(i[1]), "\n    S_NOP    2\n", ""),
        (lambda f, b, i: b.remove(i[3]), "      S_NOP    3\n", ""),
        (lambda f, b, i: i[4].set_operand(0, Imm(9)), "S_NOP    4", "S_NOP 9"),
        (lambda f, b, i: b.insert_after(i[1], MachineInstr("A")), "    2\n", "    2\n    A\n"),
        (lambda f, b, i: b.insert_before(i[4], MachineInstr("A")), " 3\n", " 3\n      A\n"),
        (lambda f, b, i: setattr(b, "live_ins", (LiveIn("$m0"),)), "$vgpr0", "$m0"),
        (lambda f, b, i: f.blocks.append(MachineBasicBlock(1)), "    }\n", "    }\n  bb.1:\n"),
        (lambda f, b, i: f.header.set("laterKey", True), "[1,\n  2]", "true"),
        (lambda f, b, i: setattr(f, "name", "g"), "   f # the only one", "g"),
    ],
)
def test_an_edit_changes_only_its_own_lines(edited, edit, old, new):
    assert edited(edit) == SOURCE.replace(old, new)


def test_comments_move_with_their_instruction(edited):
    moved = edited(lambda f, b, i: b.instructions.reverse())
    assert "S_NOP    2\n    ; about the first\n    S_NOP    1  ; one\n    ; the end" in moved


def test_an_instruction_from_another_file_does_not_copy_this_file_s_line(edited):
    other = parse_mir(SOURCE.replace("S_NOP    2", "S_SLEEP 5")).functions[0].blocks[0]
    result = edited(lambda f, b, i: b.replace(i[1], [other.instructions[1]]))
    assert result == SOURCE.replace("\n    S_NOP    2", "    S_SLEEP 5")


def test_the_plain_writer_drops_comments_and_keeps_unknown_keys():
    written = format_mir(parse_mir(SOURCE), reprint=True)
    assert written == (
        "---\nname:    f\nlaterKey: [1,\n  2]\nbody:             |\n  bb.0:\n"
        "    liveins: $vgpr0\n  \n    S_NOP 1\n    S_NOP 2\n"
        "    BUNDLE {\n      S_NOP 3\n      S_NOP 4\n    }\n...\n"
    )


def test_a_clone_is_out_of_reach_of_edits_and_can_be_restored():
    module = parse_mir(SOURCE)
    function = module.functions[0]
    snapshot = function.clone()
    for instr in function.walk():
        instr.opcode = "EDITED"
    function.header.set("laterKey", 0)
    assert function.fingerprint() != snapshot.fingerprint()
    function.restore(snapshot)
    assert format_mir_exactly(module) == SOURCE


def test_new_registers_and_hints_reach_llc():
    header = "registers:\n  - { id: 8, class: sgpr_32 }\n"
    module = parse_mir(mir_text("%3:vgpr_32 = IMPLICIT_DEF\nS_ENDPGM 0", header=header))
    function = module.functions[0]
    new = function.create_virtual_register("vgpr_32")
    first = function.blocks[0].instructions[0]
    function.blocks[0].insert_after(first, parse_instruction(f"{new} = COPY %3"))
    function.prefer_registers({new.name: "$vgpr5"})
    assert new.name == "%9"
    echoed = llc(format_mir(module), "gfx1250", "-x=mir", "-run-pass=none")
    assert "class: vgpr_32, preferred-register: '$vgpr5'" in echoed


def test_a_derived_instruction_keeps_its_line_and_debug_location():
    (instr,) = parse_mir(mir_text("nuw A 1, mmra !1, debug-location !2")).functions[0].walk()
    derived = instr.derive("B", [Imm(2)])
    assert (str(derived), derived.line) == ("nuw B 2, debug-location !2", 5)


def test_early_clobber_is_added_as_llc_does_but_is_no_edit():
    source = mir_text("$sgpr0_sgpr1 = S_LOAD_DWORDX2_IMM_ec $sgpr2_sgpr3, 0, 0")
    module = parse_mir(source)
    prepare(module, "gfx1250")
    assert "early-clobber $sgpr0_sgpr1 = " in format_mir(module)
    assert format_mir_exactly(module) == source


@pytest.mark.parametrize("seed", range(20))
def test_both_writers_keep_the_result_of_random_edits(seed):
    rng = random.Random(seed)
    module = parse_mir(dump_text(kernel("gfx1250/mx_fp8_divergent_2x2"), rng.choice(list(Stage))))
    function = module.functions[0]
    for number in range(30):
        block = rng.choice([block for block in function.blocks if block.instructions])
        instr, new = rng.choice(list(block.walk())), parse_instruction(f"S_NOP {number}")
        match rng.randrange(5):
            case 0:
                block.remove(instr)
            case 1:
                block.insert_before(instr, new)
            case 2:
                instr.operands += new.operands
            case 3:
                rng.shuffle(block.instructions)
            case 4:
                rng.choice(function.blocks).instructions.append(instr.clone())
    for written in (format_mir_exactly(module), format_mir(module)):
        assert parse_mir(written).functions[0].fingerprint() == function.fingerprint()
