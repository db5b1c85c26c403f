"""`mirtools run`."""

import argparse
import json
from dataclasses import replace
from typing import Any, get_args

from mirtools.execute import Outcome, RunOptions, Trial
from mirtools.execute.arrays import scalar_bytes
from mirtools.execute.faults import Fault
from mirtools.execute.launch import Launch, Triple
from mirtools.execute.outcome import Coverage, Difference, Inputs
from mirtools.execute.program import kernel_names
from mirtools.execute.workgroup import SgprScale
from mirtools.llvm.files import write_outputs
from mirtools.llvm.reading import load_code
from mirtools.mir import MirError

_MOST_SHOWN = 10  # faults, and instructions with bank conflicts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="assembly, a code object or a listing; - for standard input")
    parser.add_argument("other", nargs="?", help="the same kernels in other code, to compare")
    parser.add_argument("--mcpu", metavar="CPU", help="needed only if the input does not say")
    parser.add_argument("--kernel", metavar="NAME", help="run only this one")
    parser.add_argument(
        "--lds-bytes", metavar="N", type=_count, help="the LDS that the launch adds"
    )
    parser.add_argument(
        "--workgroup", metavar="X[,Y,Z]", type=_shape, help="its threads (default: the metadata's)"
    )
    parser.add_argument(
        "--arg",
        metavar="N=VALUE",
        action="append",
        default=[],
        help="set an argument, by name or by index from 0; a float has a point",
    )
    parser.add_argument("--seed", metavar="N", type=_count, default=0, help="of the made-up data")
    parser.add_argument(
        "--max-steps",
        metavar="N",
        type=_count,
        default=RunOptions.max_steps,
        help="instructions of one run (default: %(default)s)",
    )
    parser.add_argument(
        "--sgpr-scale",
        choices=get_args(SgprScale),
        default=RunOptions.sgpr_scale,
        help="what a WMMA takes from a scale in an SGPR (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the outcomes as JSON")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def _shape(text: str) -> Triple:
    sizes = [_count(part.strip()) for part in text.split(",")]
    if len(sizes) > 3:
        raise argparse.ArgumentTypeError("a workgroup has at most three dimensions")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def run(arguments: argparse.Namespace) -> int:
    if arguments.file == arguments.other == "-":
        raise MirError("only one of the two inputs can be standard input")
    code = load_code(arguments.file, arguments.mcpu)
    other = load_code(arguments.other, arguments.mcpu) if arguments.other else None
    options = RunOptions(
        max_steps=arguments.max_steps,
        sgpr_scale=arguments.sgpr_scale,
        lds_bytes=arguments.lds_bytes,
        workgroup=arguments.workgroup,
        seed=arguments.seed,
    )
    outcomes = []
    for name in [arguments.kernel] if arguments.kernel else kernel_names(code):
        launch = Launch.of(code, name)
        given = dict(_argument(text, launch, name) for text in arguments.arg)
        outcomes.append(Trial(code, name, replace(options, arguments=given)).judge(other))
    paths = [each.module.path for each in (code, other) if each]
    if arguments.json:
        document = {"version": 1, "kernels": [_as_json(each, paths) for each in outcomes]}
        text = json.dumps(document, indent=2) + "\n"
    else:
        text = "".join(f"{line}\n" for each in outcomes for line in _as_lines(each, paths))
    write_outputs([("-", text)])
    statuses = {outcome.status for outcome in outcomes}
    return 1 if statuses & {"fault", "different"} else 3 if "inconclusive" in statuses else 0


def _argument(text: str, launch: Launch, kernel: str) -> tuple[int, bytes]:
    key, _, spelled = (part.strip() for part in text.partition("="))
    names = [each.name for each in launch.arguments]
    index = (
        names.index(key) if key and key in names else int(key) if key.isdecimal() else len(names)
    )
    if index >= len(names):
        known = ", ".join(filter(None, names))
        note = f"give an index below {len(names)}" + f", or one of: {known}" * bool(known)
        raise MirError(f"--arg {text}: @{kernel} has no argument '{key}'", note=note)
    argument = launch.arguments[index]
    try:
        value = _number(spelled)
        if argument.kind == "global_buffer" and value != 0:
            raise ValueError("this is a pointer, which can be set only to 0")
        return index, scalar_bytes(value, argument.size)
    except ValueError as error:
        raise MirError(f"--arg {text}: {error}") from None


def _number(text: str) -> int | float:
    for parse in (int, lambda digits: int(digits, 0), float):
        try:
            return parse(text)
        except ValueError:
            continue
    raise ValueError(f"'{text}' is not a number")


def _as_lines(outcome: Outcome, paths: list[str]) -> list[str]:
    lines = list(map(str, outcome.faults[:_MOST_SHOWN]))
    if len(outcome.faults) > _MOST_SHOWN:
        lines.append(f"and {len(outcome.faults) - _MOST_SHOWN} more faults, which --json lists")
    verdict = {
        "clean": "clean and equal" if len(paths) > 1 else "clean",
        "fault": "faults" + ", but equal stores" * outcome.is_equal,
        "different": "the stores differ",
        "inconclusive": f"inconclusive: {outcome.doubt}",
    }
    lines.append(f"@{outcome.kernel}: {verdict[outcome.status]}")
    if outcome.difference:
        lines += _difference_lines(outcome.difference, paths)
    lines.append(f"  fillings: {len(outcome.inputs)}, which stored {outcome.stored_bytes} bytes")
    lines += [f"  note: {note}" for note in outcome.notes]
    for path, coverage, measured in zip(
        paths, outcome.coverage, outcome.bank_conflicts, strict=True
    ):
        lines.append(f"  {path}: {_covered(coverage)}")
        conflicts = [each for each in measured if each.ways > 1]
        lines += [
            f"  {path}:{place.line}: {ways}-way bank conflict: {place.text}"
            for place, ways, _ in sorted(conflicts, key=lambda each: -each.factor)[:_MOST_SHOWN]
        ]
        if len(conflicts) > _MOST_SHOWN:
            lines.append(f"  and {len(conflicts) - _MOST_SHOWN} more, which --json lists")
    return lines


def _covered(coverage: Coverage) -> str:
    counts = zip(coverage[:3], ("instructions", "matrix instructions", "loops"), strict=True)
    return "ran " + ", ".join(f"{ran} of {all_} {what}" for (ran, all_), what in counts if all_)


def _difference_lines(difference: Difference, paths: list[str]) -> list[str]:
    buffer = "a buffer" if difference.argument is None else f"argument {difference.argument}"
    lines = [
        f"  {difference.differing_bytes} bytes differ, the first in the dword at byte "
        f"{difference.offset} of {buffer}"
    ]
    for path, value, line in zip(paths, difference.values, difference.lines, strict=True):
        stored = (
            f"{path} stores nothing" if value is None else f"{path}:{line} stores {value:#010x}"
        )
        lines.append(f"    {stored}")
    return [*lines, f"    {difference.inputs}"]


def _inputs_json(inputs: Inputs) -> dict[str, Any]:
    values = {str(index): value for index, value in inputs.arguments.items()}
    return {"workgroup_id": inputs.workgroup_id, "arguments": values}


def _fault_json(fault: Fault) -> dict[str, Any]:
    return {
        "kind": fault.kind,
        "message": fault.message,
        "file": fault.path,
        "line": fault.place.line,
        "other_line": fault.other and fault.other.line,
    }


def _as_json(outcome: Outcome, paths: list[str]) -> dict[str, Any]:
    difference = outcome.difference
    files = [
        {
            "file": path,
            **{
                key: {"reached": reached, "total": total}
                for key, (reached, total) in zip(Coverage._fields, coverage[:3], strict=False)
            },
            "unreached_loops": coverage.unreached_loops,
            "lds_instructions": [
                {"line": place.line, "ways": ways, "factor": factor}
                for place, ways, factor in measured
            ],
        }
        for path, coverage, measured in zip(
            paths, outcome.coverage, outcome.bank_conflicts, strict=True
        )
    ]
    return {
        "name": outcome.kernel,
        "status": outcome.status,
        "reason": outcome.doubt,
        "notes": outcome.notes,
        "faults": list(map(_fault_json, outcome.faults)),
        "difference": difference
        and difference._asdict() | {"inputs": _inputs_json(difference.inputs)},
        "fillings": list(map(_inputs_json, outcome.inputs)),
        "stored_bytes": outcome.stored_bytes,
        "files": files,
    }
