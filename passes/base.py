"""What a pass is, and what it is given to work with."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.stage import Stage
from mirtools.target import CPUS, Target

T = TypeVar("T")

RemarkKind = Literal["applied", "missed", "note", "warning"]


class Remark(NamedTuple):
    """A decision to rewrite (`applied`) or decline (`missed`), with its reason."""

    kind: RemarkKind
    pass_name: str
    function: str
    message: str
    instruction: str = ""
    path: str = ""
    line: int = 0

    def __str__(self) -> str:
        where = f"{self.path}:{self.line}: " if self.path and self.line else ""
        subject = f"{self.pass_name}: @{self.function}" if self.function else self.pass_name
        text = f"{where}{self.kind}: {subject}: {self.message}"
        return f"{text}\n    {self.instruction}" if self.instruction else text

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "pass": self.pass_name,
            "function": self.function,
            "message": self.message,
            "instruction": self.instruction,
            "line": self.line,
        }


@dataclass
class Context:
    """One run of a pass on one function: the target, the stage, and a place for remarks.

    `scheduled` says that the instructions are known to be in the order of llc's scheduler.
    """

    pass_name: str
    function: MachineFunction
    target: Target
    stage: Stage
    remarks: list[Remark] = field(default_factory=list)
    scheduled: bool = False
    assumptions: frozenset[str] = frozenset()

    def assume(self, assumption: str) -> None:
        """Let the checker rely on a named assumption that the user opted into."""
        self.assumptions |= {assumption}

    def applied(self, instr: MachineInstr | None, reason: str) -> None:
        """Record a rewrite of `instr`, or of the function as a whole for None."""
        self._remark("applied", instr, reason)

    def missed(self, instr: MachineInstr | None, reason: str) -> None:
        """Record why something was left as it is."""
        self._remark("missed", instr, reason)

    def note(self, instr: MachineInstr | None, message: str) -> None:
        """Record a fact that explains the decisions, such as a plan."""
        self._remark("note", instr, message)

    def _remark(self, kind: RemarkKind, instr: MachineInstr | None, message: str) -> None:
        function = self.function
        text, line = (str(instr), instr.line) if instr else ("", function.line)
        self.remarks.append(
            Remark(kind, self.pass_name, function.name, message, text, function.path, line)
        )


@dataclass(frozen=True)
class Pass:
    """A rewrite of one function at a time. Subclass it as a frozen dataclass.

    Its fields are its options: `max_states: int = 8` in the pass `merge-nops` is set by
    `-merge-nops-max-states=N`, unless `option` names another flag. The first line of its
    docstring is its summary in `mirtools passes`.
    """

    name: ClassVar[str]
    stage: ClassVar[Stage | tuple[Stage, ...]]
    cpus: ClassVar[tuple[str, ...]] = CPUS
    # At Stage.POST_RA, run after llc's last scheduler rather than before it.
    needs_final_order: ClassVar[bool] = False

    @property
    def scheduling(self) -> Literal["", "replace", "refine"]:
        """Whether this pass orders instructions in place of llc's scheduler, or after it.

        Either way `compile` then keeps llc from ordering them again.
        """
        return ""

    @property
    def at_every_stage(self) -> bool:
        """Whether `compile` runs this pass at each of its stages, not only at the last."""
        return False

    @classmethod
    def stages(cls) -> tuple[Stage, ...]:
        return cls.stage if isinstance(cls.stage, tuple) else (cls.stage,)

    def run(self, function: MachineFunction, context: Context) -> None:
        """Edit `function` in place. Decide first, so that declining leaves it untouched."""
        raise NotImplementedError


def option(default: T, help: str, *, flag: str = "", choices: tuple[str, ...] = ()) -> T:
    """A field of a pass with help text. It is a bool, int, float or str, as its default is."""
    return field(default=default, metadata={"help": help, "flag": flag, "choices": choices})
