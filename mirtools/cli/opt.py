"""`mirtools opt`."""

import argparse
import json
from dataclasses import replace

from mirtools.cli.arguments import comma_list
from mirtools.cli.running import add_running_arguments, printer, show_remarks
from mirtools.driver.opt import caveats, format_for_llc, mir_from_ir
from mirtools.driver.plugins import load_passes
from mirtools.driver.runner import PassRunner
from mirtools.llvm.files import write_outputs
from mirtools.llvm.resume.cuts import user_cut
from mirtools.llvm.source import language_of, parse_source
from mirtools.mir import MirError, Module, Position
from mirtools.mir.text import decode, display_name, read_bytes
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.registry import Registry
from mirtools.target.description import require_supported
from mirtools.target.prepare import prepare
from mirtools.target.target_id import TargetId

_LIFT = "amdgpu-lift"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", help="MIR, IR or assembly (default: standard input)"
    )
    parser.add_argument("-o", dest="output", metavar="OUT", default="-", help="where to write MIR")
    parser.add_argument(
        "--run-pass",
        metavar="PASSES",
        type=comma_list,
        action="extend",
        default=[],
        help="the passes to run, in order",
    )
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--exact", action="store_true", help="keep every untouched byte")
    style.add_argument("--reprint", action="store_true", help="print instructions from their parts")
    add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.mcpu is not None:
        require_supported(TargetId.parse(arguments.mcpu).cpu)
    registry = Registry(load_passes(arguments.load_pass))
    names = [name for name in arguments.run_pass if name != "none"]
    passes = registry.build(names, arguments.pass_options)
    observer = printer(arguments)
    name, data = display_name(arguments.file), read_bytes(arguments.file)
    if language_of(name, data, arguments.language) == "asm":
        module, remarks = _read_assembly(name, data, arguments, passes)
    else:
        module, remarks = _read(name, data, arguments, passes), []

    seconds: dict[str, float] = {}
    if passes:
        runner = PassRunner(prepare(module, arguments.mcpu), not arguments.no_check, observer)
        if passes[0].name == _LIFT:
            # Lifted code lacks its waits, so only lowering it again gives something to prove.
            replace(runner, check=False).run_module(module, [passes.pop(0)])
        runner.run_module(module, passes)
        remarks, seconds = remarks + runner.remarks, runner.seconds
    if not arguments.exact:
        remarks += caveats(module, arguments.mcpu)
    show_remarks(remarks, arguments.remarks)

    text = format_for_llc(
        module,
        arguments.mcpu,
        exact=arguments.exact,
        reprint=arguments.reprint,
        time_limit=arguments.timeout,
    )
    outputs = [(arguments.output, text)]
    if arguments.json:
        log = {
            "version": 1,
            "remarks": [remark.to_json() for remark in remarks],
            "seconds": seconds,
        }
        outputs.append((arguments.json, json.dumps(log, indent=2) + "\n"))
    write_outputs(outputs)
    return 0


def _read_assembly(
    name: str, data: bytes, arguments: argparse.Namespace, passes: list[Pass]
) -> tuple[Module, list[Remark]]:
    from mirtools.driver.assembly.as_mir import as_mir, wants_lifting
    from mirtools.target.assembly import parse_assembly

    if arguments.exact or arguments.stop_before or arguments.stop_after:
        where = Position(name)
        raise MirError("--exact, -stop-before and -stop-after do not apply to assembly", where)
    lifts = wants_lifting(passes) and arguments.run_pass != ["none"]
    return as_mir(parse_assembly(decode(data), name, arguments.mcpu), lifts, arguments.pass_options)


def _read(name: str, data: bytes, arguments: argparse.Namespace, passes: list[Pass]) -> Module:
    source = parse_source(name, data, arguments.language, arguments.timeout)
    stop = user_cut("stop", arguments.stop_before, arguments.stop_after)
    if source.mir is None:
        # Without a flag, IR goes as far as the first pass needs.
        flag = (stop or (passes[0].stages()[0] if passes else Stage.SSA)).stop_flag
        return mir_from_ir(source, arguments.mcpu, flag, arguments.timeout)
    if stop:
        note = "to move MIR along the pipeline, use 'mirtools compile'"
        raise MirError("-stop-before and -stop-after apply to IR input", Position(name), note)
    return source.mir
