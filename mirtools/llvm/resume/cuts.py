"""The places where llc 22's machine pipeline can be stopped and resumed."""

from dataclasses import dataclass, field

from mirtools.mir import MirError
from mirtools.passes import Stage

# The machine passes of `llc -O3 -debug-pass=Arguments`, without analyses and those below.
_ORDER = """amdgpu-isel si-fix-sgpr-copies si-i1-copies finalize-isel early-tailduplication opt-phis
stack-coloring localstackalloc dead-mi-elimination early-machinelicm machine-cse machine-sink
peephole-opt dead-mi-elimination si-fold-operands gcn-dpp-combine si-load-store-opt
si-peephole-sdwa early-machinelicm machine-cse si-fold-operands dead-mi-elimination
si-shrink-instructions amdgpu-prepare-agpr-alloc detect-dead-lanes init-undef processimpdefs
unreachable-mbb-elimination livevars phi-node-elimination twoaddressinstruction register-coalescer
rename-independent-subregs machine-scheduler amdgpu-pre-ra-long-branch-reg greedy virtregrewriter
stack-slot-coloring si-lower-sgpr-spills si-pre-allocate-wwm-regs greedy si-lower-wwm-copies
virtregrewriter amdgpu-reserve-wwm-regs greedy amdgpu-nsa-reassign amdgpu-rewrite-agpr-copy-mfma
virtregrewriter amdgpu-mark-last-scratch-load stack-slot-coloring machine-cp machinelicm
si-fix-vgpr-copies si-optimize-exec-masking removeredundantdebugvalues
fixup-statepoint-caller-saved postra-machine-sink shrink-wrap prologepilog machine-latecleanup
branch-folder tailduplication machine-cp postrapseudos si-shrink-instructions si-post-ra-bundler
postmisched block-placement fentry-insert xray-instrumentation gcn-create-vopd si-memory-legalizer
si-insert-waitcnts si-mode-register si-insert-hard-clauses si-late-branch-lowering
si-pre-emit-peephole post-RA-hazard-rec amdgpu-wait-sgpr-hazards amdgpu-lower-vgpr-encoding
amdgpu-insert-delay-alu branch-relaxation remove-loads-into-fake-uses livedebugvalues
machine-sanmd amdgpu-preload-kern-arg-prolog stack-frame-layout"""
PASSES = tuple(_ORDER.split())

# llc runs each of these as a part of another pass, and crashes when asked to resume at one.
_PART_OF = {
    "si-opt-vgpr-liverange": "livevars",
    "si-lower-control-flow": "phi-node-elimination",
    "rewrite-partial-reg-uses": "rename-independent-subregs",
    "amdgpu-pre-ra-optimizations": "machine-scheduler",
    "si-wqm": "machine-scheduler",
    "si-optimize-exec-masking-pre-ra": "machine-scheduler",
    "si-form-memory-clauses": "machine-scheduler",
}


@dataclass(frozen=True, order=True)
class Cut:
    """A place in the pipeline. Cuts compare by `position`, the number of passes before it."""

    position: int
    spelling: str = field(compare=False)  # as in llc's flags: "before=greedy,2"

    @property
    def stop_flag(self) -> str:
        return f"-stop-{self.spelling}"

    @property
    def start_flag(self) -> str:
        return f"-start-{self.spelling}"


def before(name: str) -> Cut:
    """The cut before a pass, given as `name` or `name,instance`."""
    return Cut(_place(name), f"before={name}")


def after(name: str) -> Cut:
    return Cut(_place(name) + 1, f"after={name}")


def _place(spec: str) -> int:
    name, _, instance = spec.partition(",")
    places = [place for place, candidate in enumerate(PASSES) if candidate == name]
    if name in _PART_OF:
        note = f"cut before or after {_PART_OF[name]}, which it is a part of"
        raise MirError(f"llc crashes when it resumes at {name}", note=note)
    if not places:
        from difflib import get_close_matches

        guesses = get_close_matches(name, PASSES, 1) or ["postmisched"]
        note = f"name one of llc's machine passes, such as {guesses[0]}"
        raise MirError(f"llc cannot be cut at '{name}'", note=note)
    if instance not in ("", *map(str, range(len(places)))):
        note = f"its instances are numbered 0 to {len(places) - 1}"
        raise MirError(f"there is no '{spec}', so llc would ignore the cut", note=note)
    return places[int(instance or 0)]


def user_cut(action: str, before_pass: str | None, after_pass: str | None) -> Cut | None:
    """The cut that the flags -ACTION-before and -ACTION-after ask for, if llc survives it."""
    if before_pass is not None and after_pass is not None:
        raise MirError(f"-{action}-before and -{action}-after exclude each other")
    if before_pass is None and after_pass is None:
        return None
    cut = before(before_pass) if before_pass is not None else after(after_pass or "")
    for instance in range(PASSES.count("greedy")):
        allocator, rewriter = f"greedy,{instance}", f"virtregrewriter,{instance}"
        if after(allocator) <= cut <= before(rewriter):
            raise MirError(
                f"llc crashes when it resumes between {allocator} and {rewriter}: "
                "MIR does not hold the allocator's assignment",
                note=f"cut before {allocator} or after {rewriter}",
            )
    return cut


def stage_cut(stage: Stage) -> Cut:
    side, _, name = stage.stop_flag.removeprefix("-stop-").partition("=")
    return before(name) if side == "before" else after(name)


ISEL = before("amdgpu-isel")
ALLOCATED = after("virtregrewriter,2")
FRAME_LOWERED = after("prologepilog")
ORDERED = after("postmisched")
LEGALIZER = before("si-memory-legalizer")
ENCODED = after("amdgpu-insert-delay-alu")
END = Cut(len(PASSES) + 1, "")

# Stopping after machine-scheduler would also run the four passes that are a part of it.
STOP_AFTER_SCHEDULER_ALONE = "-stop-before=amdgpu-pre-ra-optimizations"
