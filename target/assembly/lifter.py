"""Lift the text of one instruction to an opcode and its operands."""

import re
from functools import cache, lru_cache

from mirtools.mir import Imm, Operand, Reg, RegFlag, Symbolic
from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.fields import Field, constant_bits, parse_field
from mirtools.target.assembly.forms import Form, forms_of
from mirtools.target.assembly.immediates import named_immediate
from mirtools.target.assembly.modifiers import BARE_WORDS, modifier_values
from mirtools.target.description import Target
from mirtools.target.opaque import is_opaque, opaque_operand
from mirtools.target.opcodes import InstrDesc
from mirtools.target.vopd import register_conflict

Lifted = tuple[str, tuple[Operand, ...]]

_MNEMONIC = re.compile(r"[a-z_][a-z0-9_]*")
# Brackets that hold a space or a comma. Their commas are hidden while fields are split.
_GROUP = re.compile(r"\([^()]{0,200}\)|\[[^\[\]]{0,200}\]")
_HIDDEN_COMMA = "\0"
_NAMED_WORD = re.compile(r"[a-z_]\w*:")
_SPACED_OPERATOR = re.compile(r" ([-+*&|:]|>>|<<) |(:) ")


class Lifter:
    """Remembers which forms fit each shape of statement, as a file repeats a few hundred."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._forms: dict[str, list[Form]] = {}
        self._fitting: dict[tuple[object, ...], list[Form]] = {}
        # Most of a rewritten file's statements are read again, and once more to be printed.
        self.lift_form = lru_cache(maxsize=1 << 14)(self._lift_form)

    def lift(self, code: str) -> Lifted:
        """Raises SyntaxFault if the mnemonic is known and its operands fit none of its forms."""
        form, operands = self.lift_form(code)
        return form.desc.name if form else code.split()[0].lower(), operands

    def _lift_form(self, code: str) -> tuple[Form | None, tuple[Operand, ...]]:
        """An unknown mnemonic has no form. Its operands are its registers, then all its text."""
        mnemonic, fields, words = self._split(code)
        forms = self._forms_of(mnemonic)
        if not forms:
            registers = [Reg(field.register) for field in fields if field.register]
            return None, (*registers, *unread_operands(code))
        keys = frozenset([word.partition(":")[0] for word in words])
        shape = mnemonic, keys, *[(field.shape, field.modifiers != 0) for field in fields]
        fitting = self._fitting.get(shape)
        if fitting is None:
            fitting = [form for form in forms if form.takes(fields, keys, self.target)]
            if not fitting:
                raise self._misfit(mnemonic, forms, fields)
            self._fitting[shape] = fitting
        if len(fitting) == 1:
            return fitting[0], _operands(fitting[0], fields, words, self.target)
        legal = []
        for form in fitting:
            operands = _operands(form, fields, words, self.target)
            if _is_legal(form.desc, operands):
                if not any(map(is_opaque, operands)):
                    return form, operands
                legal.append((form, operands))
        return legal[0] if legal else (form, operands)

    def _forms_of(self, mnemonic: str) -> list[Form]:
        if mnemonic not in self._forms:
            if not all(_MNEMONIC.fullmatch(half) for half in mnemonic.split("::")):
                raise SyntaxFault("expected an instruction, a label or a directive")
            forms = forms_of(mnemonic, self.target)
            if not forms:
                return forms
            self._forms[mnemonic] = forms
        return self._forms[mnemonic]

    def _split(self, code: str) -> tuple[str, list[Field], list[str]]:
        """The mnemonic, the fields, and the words after them. A VOPD's halves are joined."""
        if "::" in code:
            first, _, second = code.partition("::")
            if "::" in second:
                raise SyntaxFault("a VOPD has two halves", "::")
            x, y = self._split(first), self._split(second)
            return f"{x[0]}::{y[0]}", x[1] + y[1], x[2] + y[2]
        mnemonic, *rest = code.split(None, 1) or [""]
        mnemonic = mnemonic.lower()
        forms = self._forms_of(mnemonic)
        if forms and "SOPP" in forms[0].desc.flags:
            # Its one immediate may be several words, or for s_endpgm none.
            texts = ["".join(text.split()) for text in rest] or ["0"] * (mnemonic == "s_endpgm")
            return mnemonic, [parse_field(text) for text in texts], []
        if not rest:
            return mnemonic, [], []
        texts, words = _split_operands(rest[0])
        if forms and not forms[0].fields:
            texts, words = [], texts + words
        return mnemonic, [parse_field(text) for text in texts], words

    def _misfit(self, mnemonic: str, forms: list[Form], fields: list[Field]) -> SyntaxFault:
        counts = sorted({len(form.fields) for form in forms})
        if len(fields) not in counts:
            expected = " or ".join(map(str, counts))
            return SyntaxFault(f"{mnemonic} takes {expected} operands, found {len(fields)}")
        forms = [form for form in forms if len(form.fields) == len(fields)]
        for place, field in enumerate(fields):
            forms = [form for form in forms if form.takes_field(place, field, self.target)]
            if not forms:
                message = f"'{field.text[:60]}' cannot be operand {place + 1} of {mnemonic}"
                return SyntaxFault(message, field.text)
        return SyntaxFault(f"{mnemonic} has no form with these operands and modifiers")


@cache
def lifter_for(target: Target) -> Lifter:
    return Lifter(target)


def unread_operands(code: str) -> tuple[Operand, ...]:
    """All that follows the mnemonic, as one opaque operand."""
    _, *rest = code.split()
    return (opaque_operand(" ".join(rest)),) if rest else ()


def _split_operands(text: str) -> tuple[list[str], list[str]]:
    tokens = text.split()
    # As llc spells it, only the commas between fields have a space, so brackets need no search.
    count = text.count(", ") + 1
    if count <= len(tokens) and "(" not in text and _is_plain(tokens, count):
        last = tokens[count - 1]
        if count == 1 or not _is_word(last):
            return [token.rstrip(",") for token in tokens[:count]], tokens[count:]
    text = _GROUP.sub(_close_up, " ".join(tokens))
    fields: list[str] = []
    words: list[str] = []
    for part in _SPACED_OPERATOR.sub(r"\1\2", text).split(","):
        field, *rest = [word.replace(_HIDDEN_COMMA, ",") for word in part.split()] or [""]
        if not field:
            raise SyntaxFault("expected an operand beside the comma", ",")
        if words or (fields and _is_word(field)):
            words.append(field)
        else:
            fields.append(field)
        words += rest
    return fields, words


def _is_word(text: str) -> bool:
    """Whether this is a modifier, which some tools print after a comma."""
    return text in BARE_WORDS or bool(":" in text and _NAMED_WORD.match(text))


def _is_plain(tokens: list[str], count: int) -> bool:
    fields = "".join(tokens[:count])
    return (
        fields.count(",") == count - 1
        and all(len(token) > 1 and token[-1] == "," for token in tokens[: count - 1])
        and fields.count("[") == fields.count("]")
        and all(word[0].isalpha() and word[-1] not in ":," for word in tokens[count:])
    )


def _close_up(group: re.Match[str]) -> str:
    return group[0].replace(" ", "").replace(",", _HIDDEN_COMMA)


def _operands(
    form: Form, fields: list[Field], words: list[str], target: Target
) -> tuple[Operand, ...]:
    desc = form.desc
    operands = list(form.blank)
    values, others = modifier_values(desc, words)
    for index, field in zip(form.fields, fields, strict=True):
        if isinstance(index, str):
            continue
        operands[index] = _operand(desc, index, field, target)
        if field.modifiers:
            name = f"{desc.operands[index].name}_modifiers"
            values[name] = values.get(name, 0) | field.modifiers
    for name, value in values.items():
        place = desc.index.get(name)
        if place is not None and place not in form.fields and not desc.operands[place].reg_class:
            operands[place] = Imm(value)
        elif place in form.fields:
            others.append(f"{name}:{value}")
    for place, tied_to in _hidden_ties(desc, form.fields):
        result = operands[tied_to]
        if isinstance(result, Reg):
            operands[place] = Reg(result.name, RegFlag.DEF if place < desc.num_defs else 0)
    operands[len(desc.operands) : len(desc.operands)] = map(opaque_operand, others)
    return tuple(operands)


@cache
def _hidden_ties(desc: InstrDesc, printed: tuple[int | str, ...]) -> list[tuple[int, int]]:
    """Each operand that is not printed, with the printed one that it must equal."""
    ties = []
    for place, operand in enumerate(desc.operands):
        if operand.tied_to is not None and place not in printed:
            ties.append((place, operand.tied_to))
        elif operand.tied_to is not None and operand.tied_to not in printed:
            ties.append((operand.tied_to, place))
        elif operand.name == "old" and "vdst" in desc.index:
            ties.append((place, desc.index["vdst"]))
    return ties


def _operand(desc: InstrDesc, index: int, field: Field, target: Target) -> Operand:
    if field.register == "$src_flat_scratch_base_lo":
        reg_class = target.reg_class(desc.operands[index].reg_class)
        return Reg(field.register[:-3] if reg_class and reg_class.dwords == 2 else field.register)
    if field.register:
        return Reg(field.register, RegFlag.DEF if index < desc.num_defs else 0)
    if field.number is not None:
        return Imm(constant_bits(field.number, desc.operands[index].type, "lit64" in field.text))
    value = named_immediate(desc.name, field.text)
    return Symbolic("symbol", field.text) if value is None else Imm(value)


def _is_legal(desc: InstrDesc, operands: tuple[Operand, ...]) -> bool:
    """What tells apart the forms that fit one shape."""
    if "VOPD" in desc.flags:
        return not register_conflict(desc, operands)
    for operand, described in zip(operands, desc.operands, strict=False):
        if described.tied_to is not None:
            result = operands[described.tied_to]
            if getattr(operand, "name", None) != getattr(result, "name", None):
                return False
    if "MUBUF" in desc.flags and not desc.flags.isdisjoint({"IsAtomicRet", "IsAtomicNoRet"}):
        policy = operands[desc.index["cpol"]]
        return isinstance(policy, Imm) and bool(policy.value & 1) == ("IsAtomicRet" in desc.flags)
    return True
