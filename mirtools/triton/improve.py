"""Rewrite the final assembly of one Triton kernel, and judge the result against Triton's own."""

import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from mirtools.driver.assembly import compile_assembly, read_launched
from mirtools.driver.compile import compile_data, resolve_passes
from mirtools.driver.measure import Figures, measure
from mirtools.driver.options import CompileOptions
from mirtools.driver.plugins import is_built_in
from mirtools.driver.result import CompileResult
from mirtools.driver.runner import KEEP_BY_NAME
from mirtools.llvm.process import run_tool
from mirtools.mir import MirError
from mirtools.mir.text import decode, encode
from mirtools.passes import Pass, Remark, Stage
from mirtools.target import CPUS

_ASSEMBLER = [sys.executable, "-P", str(Path(__file__).with_name("assembler_child.py"))]
_COMPLAINT = re.compile(r"\b(?:error|warning): .*", re.IGNORECASE)


class Original(NamedTuple):
    """What Triton made of a kernel. `metadata` is Triton's, with the options of the compile."""

    assembly: str
    ir: str
    metadata: dict[str, Any]


class Outcome(NamedTuple):
    """`assembly` is ours if `applied`, else Triton's. The figures are None if unmeasured."""

    assembly: str
    applied: bool
    reason: str
    before: Figures | None = None
    after: Figures | None = None
    remarks: Sequence[Remark] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "applied": self.applied,
            "reason": self.reason,
            "before": self.before and self.before.to_json(),
            "after": self.after and self.after.to_json(),
            "remarks": [remark.to_json() for remark in self.remarks],
        }


@dataclass(frozen=True)
class Improver:
    options: CompileOptions

    def improve(self, original: Original) -> Outcome:
        """Never raises for a fault of ours: the kernel is then left to Triton, with a warning."""
        name, cpu = original.metadata["name"], original.metadata["arch"]
        if cpu not in CPUS:
            return Outcome(original.assembly, False, f"{cpu} is not supported")
        own = [rewrite for rewrite in resolve_passes(self.options) if not is_built_in(rewrite)]
        own = [rewrite for rewrite in own if cpu in rewrite.cpus]
        try:
            outcome = self._rewrite(original, own)
        except Exception as error:
            reason = error.message if isinstance(error, MirError) else repr(error)
            warnings.warn(f"mirtools left @{name} to Triton: {reason}", stacklevel=1)
            return Outcome(original.assembly, False, f"our compile failed: {reason}")
        for rewrite in own:
            if reason := _why_dropped(rewrite, outcome):
                warnings.warn(f"mirtools dropped {rewrite.name} on @{name}: {reason}", stacklevel=1)
        return outcome

    def _rewrite(self, original: Original, own: list[Pass]) -> Outcome:
        name, cpu = original.metadata["name"], original.metadata["arch"]
        options = replace(self.options, lds_bytes=original.metadata["shared"])
        is_early = any(max(rewrite.stages()) < Stage.POST_RA for rewrite in own)
        if is_early:
            result = _compile_ir(original, options)
        else:
            result = compile_assembly(
                original.assembly, options, f"<{name}>", low_bf16=_misplaces_bf16(), ir=original.ir
            )
        assembly = decode(result.output)
        judged = None if is_early else next((f for f in result.functions if f.name == name), None)
        before = judged.before if judged else _figures(original.assembly, original)
        after = judged.after if judged else _figures(assembly, original)
        remarks = list(result.remarks)
        if is_early and options.passes is None and (regression := after.regression_from(before)):
            remarks.append(Remark("missed", "guard", name, f"declined the code: {regression}"))
            assembly = original.assembly
        kept = Outcome(original.assembly, False, "no pass gains anything", before, before, remarks)
        if assembly == original.assembly:
            return kept._replace(reason=_guard_objection(remarks) or kept.reason)
        if complaint := _assembler_complaint(assembly, cpu, options.timeout):
            return kept._replace(reason=f"Triton's assembler says: {complaint}")
        reason = f"kept the code from {judged.plan if judged else 'the given passes'}"
        return Outcome(assembly, True, reason, before, after, remarks)


def _compile_ir(original: Original, options: CompileOptions) -> CompileResult:
    """A pass for code without registers needs the IR, and the LLVM that can be stopped."""
    fusion = "fast" if original.metadata["enable_fp_fusion"] else "off"
    options = replace(options, language="ir", llc_flags=[f"-fp-contract={fusion}"])
    return compile_data(f"<IR of {original.metadata['name']}>", encode(original.ir), options)


def _figures(assembly: str, original: Original) -> Figures:
    name, lds_bytes = original.metadata["name"], original.metadata["shared"]
    return measure(read_launched(assembly, f"<{name}>", None, lds_bytes))[name]


def _guard_objection(remarks: Sequence[Remark]) -> str:
    declined = (item for item in remarks if (item.pass_name, item.kind) == ("guard", "missed"))
    return next((f"the guard {item.message}" for item in declined), "")


def _why_dropped(rewrite: Pass, outcome: Outcome) -> str:
    own = [remark for remark in outcome.remarks if remark.pass_name == rewrite.name]
    keeps_it = f"passes=[{rewrite.name!r}] keeps it whatever the model says"
    if warning := next((remark for remark in own if remark.kind == "warning"), None):
        reason, is_slower, _ = warning.message.partition(KEEP_BY_NAME)
        return f"{reason}; {keeps_it if is_slower else 'check=False keeps it without a proof'}"
    if objection := _guard_objection(outcome.remarks):
        return f"{objection}; {keeps_it}"
    has_changed = any(remark.kind == "applied" for remark in own)
    return outcome.reason if has_changed and not outcome.applied else ""


def _misplaces_bf16() -> bool:
    """Triton 3.9 is known to. A later one may write the same operand and mean what it says."""
    return version("triton").startswith("3.9.")


def _assembler_complaint(assembly: str, cpu: str, time_limit: float) -> str:
    """Triton's assembler only prints its warnings, and in some versions its errors too."""
    outcome = run_tool([*_ASSEMBLER, cpu], encode(assembly), time_limit)
    complaint = _COMPLAINT.search(outcome.messages)
    return complaint[0] if complaint else outcome.failure
