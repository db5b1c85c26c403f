"""Make sense of an input of `compile`, and choose the LLVM that takes it."""

import re

from mirtools.driver.options import CompileOptions
from mirtools.llvm.backend import Backend
from mirtools.llvm.llc import Llc
from mirtools.llvm.miscompiled import without_miscompiled
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.run import LlcInput
from mirtools.llvm.source import Source, generic_triple, parse_source
from mirtools.llvm.toolchain import find_toolchain
from mirtools.llvm.triton import TritonLlvm, has_triton
from mirtools.mir import MirError, Position
from mirtools.mir.ir import IRModule
from mirtools.mir.text import encode
from mirtools.passes.stage import possible_stages
from mirtools.target import Target
from mirtools.target.assembly import parse_assembly
from mirtools.target.description import LLVM_MAJOR
from mirtools.target.prepare import prepare
from mirtools.target.select import DEFAULT_TRIPLE, llvm_major_of, select_target

_GRAPHICS = re.compile(r"-(?:amdpal|mesa3d)\b")
_SHADER = re.compile(r" amdgpu_(?:[pvghelc]s|cs_chain\w*|kernel) ")
_FROM_TRITON = 'source_filename = "LLVMDialectModule"'
_STATED_TRIPLE = re.compile(r'^\s*\.amdgcn_target\s+"((?:[^-"]*-){2}[^-"]*)', re.MULTILINE)


def llc_input(path: str, data: bytes, options: CompileOptions) -> LlcInput:
    """IR or MIR, with its CPU and the LLVM that compiles it."""
    source = parse_source(path, data, options.language, options.timeout)
    start = cuts.user_cut("start", options.start_before, options.start_after)
    if source.mir is not None:
        target = _target_of_dump(source, start, options)
        return LlcInput(source, start, target, _llc(source.ir, path, target, options))
    if start:
        raise MirError("the input is IR, so it cannot be resumed", Position(path), "drop -start-*")
    is_rewritten = options.passes is None or bool(options.passes)
    if is_rewritten and (text := without_miscompiled(source.ir.text)) != source.ir.text:
        source = Source(path, IRModule(text), encode(text))
    target = select_target(source.ir, options.cpu, path)
    if llvm_major_of(source.ir) == LLVM_MAJOR:
        return LlcInput(source, None, target, _llc(source.ir, path, target, options))
    if _FROM_TRITON in source.ir.text and has_triton():
        return LlcInput(source, None, target, _triton(target.cpu, source.ir.triple, options))
    return _for_llc_22(source, target.cpu, options)


def assembler_for(assembly: str, path: str, options: CompileOptions) -> Backend:
    """llvm-mc, or Triton's assembler for the triples that only a later LLVM knows."""
    stated = _STATED_TRIPLE.search(assembly)
    triple = options.triple or (stated[1] if stated else DEFAULT_TRIPLE)
    cpu = options.cpu or parse_assembly(assembly, path).target.cpu
    if generic_triple(triple) == triple:
        toolchain = find_toolchain(options.llc, options.timeout)
        return Llc(toolchain, cpu, triple, tuple(options.llc_flags), options.timeout)
    if not has_triton():
        note = "install Triton, or write assembly and let its own compiler assemble it"
        raise MirError(f"LLVM {LLVM_MAJOR} cannot assemble for {triple}", Position(path), note)
    return _triton(cpu, triple, options)


def _llc(ir: IRModule, path: str, target: Target, options: CompileOptions) -> Llc:
    triple = generic_triple(options.triple or ir.triple or DEFAULT_TRIPLE)
    is_rewritten = options.passes is None or bool(options.passes)
    if (
        is_rewritten
        and _GRAPHICS.search(triple)
        and _SHADER.search(" ".join(ir.definitions.values()))
    ):
        message = f"'{triple}' is a graphics triple, whose register counts mirtools cannot update"
        raise MirError(message, Position(path), f"compile kernels for {DEFAULT_TRIPLE}")
    toolchain = find_toolchain(options.llc, options.timeout)
    return Llc(toolchain, target.cpu, triple, tuple(options.llc_flags), options.timeout)


def _triton(cpu: str, triple: str, options: CompileOptions) -> TritonLlvm:
    return TritonLlvm(cpu, triple, tuple(options.llc_flags), options.timeout)


def _for_llc_22(source: Source, cpu: str, options: CompileOptions) -> LlcInput:
    source = source.with_generic_triple()
    target = select_target(source.ir, cpu, source.path)
    llc = _llc(source.ir, source.path, target, options)
    try:
        llc.generate(source.data, [], source.path)
    except MirError as error:
        advice = f"this is IR of a later LLVM than {LLVM_MAJOR}: give 'compile' the assembly"
        advice += " that its own compiler writes, or install Triton if it is Triton's"
        error.note = f"{error.note}\nnote: {advice}" if error.note else advice
        raise
    return LlcInput(source, None, target, llc)


def _target_of_dump(source: Source, start: cuts.Cut | None, options: CompileOptions) -> Target:
    assert source.mir is not None
    where = Position(source.path)
    if llvm_major_of(source.ir) != LLVM_MAJOR:
        note = "rewrite Triton's dumps with 'mirtools opt', and let Triton finish them"
        raise MirError(f"this is the output of a later LLVM than {LLVM_MAJOR}", where, note)
    target = prepare(source.mir, options.cpu)
    if not source.mir.functions:
        raise MirError("the file holds no machine function", where)
    if start is None:
        stages, _ = possible_stages(source.mir.functions[0], target)
        flags = " or ".join(cuts.stage_cut(stage).start_flag for stage in stages)
        note = "give -start-before or -start-after with the pass that llc stopped at"
        raise MirError("MIR does not say where it was dumped", where, f"{note}, such as {flags}")
    return target
