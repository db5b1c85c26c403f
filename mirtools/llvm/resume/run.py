"""Take one input through llc, stopping wherever a pass needs to see it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from mirtools.llvm.backend import Backend, Generated
from mirtools.llvm.fence_waits import with_fence_waits
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.caveats import caveats_of_resuming
from mirtools.llvm.resume.cuts import Cut, stage_cut
from mirtools.llvm.resume.dumps import check_resumable, misfits
from mirtools.llvm.resume.fences import Fences
from mirtools.llvm.resume.forgotten import count_realignment, declare_kernels, restore_facts
from mirtools.llvm.resume.hard_waits import harden_waits
from mirtools.llvm.resume.scopes import renumber_scopes
from mirtools.llvm.resume.unreadable import make_readable, order_like_straight_run
from mirtools.llvm.source import Source
from mirtools.mir import MirError, Module, format_mir, parse_mir
from mirtools.mir.text import encode
from mirtools.passes import Remark, Stage
from mirtools.target import Target
from mirtools.target.kernel import HEADER_KEY
from mirtools.target.prepare import prepare

_KEEP_SCHEDULE = "-enable-misched=0"
_KEEP_ALLOCATED_SCHEDULE = "-enable-post-misched=0"


@dataclass(frozen=True)
class LlcInput:
    """An input, the cut that it was dumped at (None for IR), and the llc that finishes it."""

    source: Source
    cut: Cut | None
    target: Target
    backend: Backend
    flags: tuple[str, ...] = ()  # for every run, beyond the user's
    verifies: bool = False  # whether llc's verifier runs after a cut


class _Checkpoint(NamedTuple):
    """An input of llc from which it could have run on without a further cut."""

    cut: Cut
    module: Module
    flags: tuple[str, ...]


class LlcRun:
    """The input on its way through the pipeline. It stands at `cut`, as `module` or still IR.

    Unless it is `plain`, fences get the waits that llc would erase.
    """

    def __init__(self, start: LlcInput, plain: bool = False) -> None:
        self.input = start
        self.plain = plain
        self.cut = start.cut or cuts.ISEL
        self.warnings: dict[Remark, None] = {}
        self._module: Module | None = None
        self._flags: dict[str, None] = {}
        self._fences = Fences(start.backend)
        self._checkpoints: list[_Checkpoint] = []
        if start.source.mir is not None:
            check_resumable(start.source.mir, self.cut, start.target)
            self.warnings.update(dict.fromkeys(misfits(start.source.mir, self.cut)))
            self._adopt(start.source.mir.clone(), first=True)

    @property
    def is_reallocated(self) -> bool:
        """Whether llc has resumed before the frame was laid out."""
        return any(checkpoint.cut < cuts.FRAME_LOWERED for checkpoint in self._checkpoints)

    @property
    def module(self) -> Module:
        assert self._module is not None, "advance first"
        return self._module

    def fork(self) -> "LlcRun":
        """A copy that can go on without changing this one."""
        other = copy(self)
        other._module = self._module and self._module.clone()
        other._flags, other._checkpoints = dict(self._flags), list(self._checkpoints)
        other.warnings = dict(self.warnings)
        return other

    def advance(self, cut: Cut) -> None:
        """Let llc run up to `cut`."""
        if cut > self.cut:
            self._stop_at(cut, cut.stop_flag)

    def advance_past_scheduler(self) -> None:
        """Stand before llc's scheduler, but with the instructions in its order."""
        self._stop_at(stage_cut(Stage.PRE_SCHED), cuts.STOP_AFTER_SCHEDULER_ALONE)
        self._flags[_KEEP_SCHEDULE] = None

    def skip_to(self, cut: Cut) -> None:
        """Leave out llc's passes up to `cut`, whose work we have done."""
        self.cut = max(self.cut, cut)

    def fix_hazards_again(self) -> None:
        """Repeat llc's hazard passes, which add only what is missing, on code that is past them."""
        if self.cut == stage_cut(Stage.PRE_EMIT):
            self.cut = cuts.before("post-RA-hazard-rec")
            self.advance(stage_cut(Stage.PRE_EMIT))

    def keep_order(self) -> None:
        """Keep llc's schedulers from undoing the present order."""
        self._flags.update(dict.fromkeys([_KEEP_SCHEDULE, _KEEP_ALLOCATED_SCHEDULE]))

    def assembly(self) -> str:
        """Let llc finish."""
        text = self._run(cuts.END, [])
        if self._module is None:
            return text
        return restore_facts(text, self._module, self.cut, self._witness)

    def mir(self) -> str:
        """The module as MIR that plain llc reads."""
        module = self.module.clone()
        if not self.plain and self.cut <= cuts.before("si-insert-waitcnts"):
            harden_waits(module, self._fences, self.input.target)
        self._fences.spell_out(module)
        if self._flags and self.cut < cuts.ORDERED:
            message = f"to keep this order of instructions, resume with {' '.join(self._flags)}"
            self.warnings[Remark("warning", "llc", "", message)] = None
        _prepare_for_llc(module)
        return format_mir(module)

    def _stop_at(self, cut: Cut, flag: str) -> None:
        text, first = self._run(cut, [flag]), self._module is None
        try:
            module = parse_mir(text, f"<MIR {cut.spelling.replace('=', ' ')}>")
            prepare(module, self.input.target.cpu)
        except MirError as error:
            raise CompileError(
                f"cannot read what llc wrote: {error.message}", error.position
            ) from None
        self.cut = cut
        self._adopt(module, first)

    def _adopt(self, module: Module, first: bool) -> None:
        if first:
            renumber_scopes(module)
        self._fences.recover(module)
        self._module = module

    def _run(self, until: Cut, flags: Sequence[str]) -> str:
        """What llc writes when it runs from here until a cut."""
        if self._module is None:
            return self._generate(self.input.source.data, flags, self.input.source.path)
        crosses_legalizer = self.cut <= cuts.LEGALIZER < until
        is_kept = _KEEP_ALLOCATED_SCHEDULE in self._flags
        order_is_final = self.cut >= (cuts.FRAME_LOWERED if is_kept else cuts.ORDERED)
        if crosses_legalizer and not order_is_final and self._fences.needed_by(self._module):
            self.advance(cuts.LEGALIZER)
        self.warnings.update(dict.fromkeys(caveats_of_resuming(self._module, self.cut)))
        module = self._module.clone()
        if crosses_legalizer:
            self._fences.spell_out(module, keep_order=self.cut < cuts.LEGALIZER)
        else:
            self._fences.tag(module)
        _prepare_for_llc(module)
        if until == cuts.END:
            declare_kernels(module)
            count_realignment(module, self.cut)
            order_like_straight_run(module)
        resume = ("-x=mir", self.cut.start_flag, *self._flags)
        resume += ("-verify-machineinstrs",) if self.input.verifies else ()
        self._checkpoints.append(_Checkpoint(self.cut, module, resume))
        return self._generate(encode(format_mir(module)), [*resume, *flags])

    def _generate(self, data: bytes, flags: Sequence[str], path: str = "") -> str:
        generated = self._generate_plainly(data, flags, path)
        return generated.text if self.plain else with_fence_waits(generated, self.input.target)

    def _generate_plainly(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        return self.input.backend.generate(data, [*self.input.flags, *flags], path)

    def _witness(self, cut: Cut) -> str:
        """Assembly from a run that was not cut after `cut`."""
        generate = self._generate_plainly
        for checkpoint in reversed(self._checkpoints):
            if checkpoint.cut <= cut:
                module = checkpoint.module.clone()
                self._fences.spell_out(module)
                return generate(encode(format_mir(module)), checkpoint.flags).text
        if self.input.source.mir is None:
            return generate(self.input.source.data, [], self.input.source.path).text
        # A dump's IR has been through the passes before instruction selection.
        return generate(encode(self.input.source.ir.text), [cuts.ISEL.start_flag]).text


def _prepare_for_llc(module: Module) -> None:
    make_readable(module)
    for function in module.functions:
        function.header.entries.pop(HEADER_KEY, None)
