"""The form of a spacing rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Final, NamedTuple

from mirtools.target.errata import Erratum


class Slot(IntEnum):
    """What a rule's distance counts, in the order in which the distances are padded."""

    SGPR_WRITE = 0  # an ALU instruction that writes an SGPR; a wait for all of them fills any gap
    WORKING_VALU = 1  # a vector ALU instruction other than `v_nop`
    FOLLOWER = 2  # any instruction, but only `v_nop` serves as padding
    VALU = 3  # a vector ALU instruction
    WAIT_STATE = 4  # any instruction; `s_nop n` is n + 1


class Role(Enum):
    """Some of an instruction's registers."""

    RESULTS = auto()
    SOURCES = auto()  # those that it names, and VCC
    INPUTS = auto()  # EXEC and M0 too
    NAMED = auto()  # results and sources
    A = auto()
    B = auto()  # also the lane select of `v_readlane` and `v_writelane`
    C = auto()  # also the index of an SWMMAC
    FACTORS = auto()  # what a matrix instruction reads besides its accumulator
    ALL_BUT_C = auto()
    DATA = auto()  # of a store
    HARDWARE_REGISTER = auto()  # a bit for the number that `s_getreg` or `s_setreg` names
    SCRATCH_BASE = auto()  # the SGPRs behind the halves of the scratch base that it reads
    ZERO_FLAGS = auto()  # VCC and EXEC, if it reads VCCZ and EXECZ
    ANY = auto()  # the rule holds whatever it names


class When(Enum):
    """A further condition on the two instructions."""

    ALWAYS = auto()
    OTHER_OPCODE = auto()
    WHOLE_RESULT = auto()  # the second's C is exactly the first's result
    PART_OF_RESULT = auto()
    WHOLE_RESULT_OTHER_OPCODE = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """`gap` slots must lie between an instruction of the `first` traits and one of the `second`,
    if the first's `guarded` registers and the second's `touched` ones meet inside `among`.

    A matrix instruction's gap may depend on its latency in LLVM 22's scheduling model: passes for
    an MFMA, cycles for a WMMA. `doubt` says why lint only warns; the rule is obeyed all the same.
    """

    name: str
    first: int
    guarded: Role
    second: int
    touched: Role
    gap: int | Mapping[int, int]
    source: str
    among: int = -1
    when: When = When.ALWAYS
    slot: Slot = Slot.WAIT_STATE
    doubt: str = ""
    message: str = ""  # for lint, where a distance would not say what is wrong

    @property
    def longest_gap(self) -> int:
        return self.gap if isinstance(self.gap, int) else max(self.gap.values())


# Fields of `s_wait_alu`. A field waits if it is 0.
SCALAR_RESULTS: Final = 0x0E01  # va_sdst and sa_sdst
MEMORY_SOURCES: Final = 0x001C  # vm_vsrc
EVERY_FIELD: Final = 0xFF9F


class AluWait(NamedTuple):
    """An instruction of these `traits` needs an `s_wait_alu` on `fields` next to it."""

    name: str
    traits: int
    fields: int
    spelling: str
    is_after: bool
    source: str

    def describe(self) -> str:
        return (
            f"needs s_wait_alu {self.spelling} directly {'after' if self.is_after else 'before'} it"
        )


class RuleBook(NamedTuple):
    """All that one CPU asks.

    Under XNACK, a page fault replays a whole run of adjacent accesses that share one of the
    `replayed` traits. Once a run has a result, another access may join it only if it is no store,
    and no result of the longer run overlaps a source (`checkSoftClauseHazards`).
    """

    rules: tuple[Rule, ...]
    alu_waits: tuple[AluWait, ...]
    errata: frozenset[Erratum]
    replayed: int
    slot: Slot  # that most of the rules count

    @property
    def reach(self) -> int:
        return max(rule.longest_gap for rule in self.rules if rule.slot is self.slot)
