"""Operands: immutable values that print as MIR."""

from dataclasses import dataclass
from typing import Final, NamedTuple


class RegFlag:
    """The bits of `Reg.flags`. Plain integers, because `enum.IntFlag` is 20 times slower."""

    DEF: Final = 1
    IMPLICIT: Final = 2
    DEAD: Final = 4
    KILL: Final = 8
    UNDEF: Final = 16
    INTERNAL: Final = 32
    EARLY_CLOBBER: Final = 64
    DEBUG: Final = 128
    RENAMABLE: Final = 256


# In the order that llc prints them.
STATE_WORDS: Final = {
    "internal": RegFlag.INTERNAL,
    "dead": RegFlag.DEAD,
    "killed": RegFlag.KILL,
    "undef": RegFlag.UNDEF,
    "early-clobber": RegFlag.EARLY_CLOBBER,
    "renamable": RegFlag.RENAMABLE,
    "debug-use": RegFlag.DEBUG,
}
ROLE_WORDS: Final = {
    "def": RegFlag.DEF,
    "implicit": RegFlag.IMPLICIT,
    "implicit-def": RegFlag.IMPLICIT | RegFlag.DEF,
}
ROLE_BITS: Final = RegFlag.IMPLICIT | RegFlag.DEF


class Reg(NamedTuple):
    """A register operand. `name` keeps its sigil: `%12` is virtual, `$vgpr0_vgpr1` physical.

    `reg_class` is only what this operand spells out; ask `MachineFunction.reg_class`.
    """

    name: str
    flags: int = 0
    subreg: str = ""
    reg_class: str = ""
    type: str = ""
    tied_def: int | None = None

    @property
    def is_virtual(self) -> bool:
        return self.name[0] == "%"

    @property
    def is_physical(self) -> bool:
        return self.name[0] == "$" and self.name != "$noreg"

    @property
    def is_def(self) -> bool:
        return self.flags & RegFlag.DEF != 0

    @property
    def is_use(self) -> bool:
        return self.flags & RegFlag.DEF == 0

    @property
    def is_implicit(self) -> bool:
        return self.flags & RegFlag.IMPLICIT != 0

    @property
    def is_undef(self) -> bool:
        return self.flags & RegFlag.UNDEF != 0

    def renamed(self, name: str) -> "Reg":
        return Reg(name, *self[1:])

    def with_flags(self, add: int = 0, remove: int = 0) -> "Reg":
        return Reg(self.name, self.flags & ~remove | add, *self[2:])

    def __str__(self) -> str:
        words = [word for word, bits in ROLE_WORDS.items() if self.flags & ROLE_BITS == bits]
        words += [word for word, bit in STATE_WORDS.items() if self.flags & bit]
        text = " ".join([*words, self.name])
        if self.subreg:
            text += f".{self.subreg}"
        if self.reg_class:
            text += f":{self.reg_class}"
        if self.tied_def is not None:
            text += f"(tied-def {self.tied_def})"
        if self.type:
            text += f"({self.type})"
        return text


@dataclass(frozen=True, slots=True)
class Imm:
    """An integer immediate."""

    value: int

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True, slots=True)
class BlockRef:
    """A reference to the block `bb.<number>`."""

    number: int

    def __str__(self) -> str:
        return f"%bb.{self.number}"


@dataclass(frozen=True, slots=True)
class Symbolic:
    """Any other operand, as written.

    `kind` is one of: subreg, stack, symbol, metadata, regmask, mnemonic (`.id0_VALU_DEP_1`),
    constant (`i32 5`), cfi, other.
    """

    kind: str
    text: str

    def __str__(self) -> str:
        return self.text


Operand = Reg | Imm | BlockRef | Symbolic


class MemOperand(NamedTuple):
    """What an instruction says about a memory access, after its `::`.

    `(volatile load acquire (s32) from %ir.p + 4, align 8, addrspace 1)` has the words
    `volatile load acquire`, the type `s32`, the base `%ir.p`, the offset 4 and two attributes.
    """

    words: tuple[str, ...]
    type: str = ""
    base: str = ""
    offset: int = 0
    attributes: tuple[str, ...] = ()

    @property
    def is_load(self) -> bool:
        return "load" in self.words

    @property
    def is_store(self) -> bool:
        return "store" in self.words

    @property
    def is_ordered(self) -> bool:
        """Whether the access is volatile or atomic."""
        return not _ORDERED_WORDS.isdisjoint(self.words)

    @property
    def is_invariant(self) -> bool:
        """Whether this loads memory that is always readable and never changes."""
        return "invariant" in self.words and "dereferenceable" in self.words and not self.is_store

    @property
    def address_space(self) -> int:
        """LLVM's number: 0 flat, 1 global, 3 LDS, 4 constant, 5 scratch, 7 to 9 buffers."""
        spelled = self.attribute("addrspace")
        return int(spelled) if spelled else 0

    @property
    def size(self) -> int | None:
        """The size in bytes, if it is known."""
        lanes, _, element = self.type.strip("<>").rpartition(" x ")
        bits = element.lstrip("sifb")
        if not (bits.isdecimal() and (lanes or "1").isdecimal()):
            return None
        return (int(lanes or 1) * int(bits) + 7) // 8

    def attribute(self, name: str) -> str | None:
        """The value of an attribute such as `align` or `!alias.scope`."""
        for attribute in self.attributes:
            key, _, value = attribute.partition(" ")
            if key == name:
                return value
        return None

    def __str__(self) -> str:
        text = " ".join([*self.words, f"({self.type})" if self.type else "unknown-size"])
        if self.base or self.offset:
            preposition = ("on" if self.is_store else "from") if self.is_load else "into"
            text += f" {preposition} {self.base or 'unknown-address'}"
        if self.offset:
            text += f" {'+' if self.offset > 0 else '-'} {abs(self.offset)}"
        return "(" + ", ".join([text, *self.attributes]) + ")"


_ORDERED_WORDS = frozenset(
    {"volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}
)
