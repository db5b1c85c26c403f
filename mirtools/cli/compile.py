"""`mirtools compile`."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace

from mirtools.cli.arguments import add_lds_bytes, comma_list
from mirtools.cli.destinations import destinations, make_folder_for, names_folder
from mirtools.cli.running import add_running_arguments, printer, say, show_remarks
from mirtools.cli.summary import Progress, format_table
from mirtools.cli.toolchain import add_llc, fetch_if_missing
from mirtools.driver.batch import compile_each
from mirtools.driver.options import EXTENSIONS, CompileOptions, FileType, filetype_of
from mirtools.driver.result import CompileResult
from mirtools.llvm.files import write_output, write_outputs
from mirtools.llvm.toolchain import find_toolchain
from mirtools.llvm.triton import has_triton
from mirtools.mir import MirError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        default=["-"],
        metavar="FILE",
        help="IR, MIR or assembly (default: stdin)",
    )
    add("-o", dest="output", metavar="OUT", help="a file, or a folder (default: beside the input)")
    add("--filetype", choices=tuple(EXTENSIONS), help="default: by the output's extension, or asm")
    add(
        "--passes",
        type=comma_list,
        action="extend",
        help="just these, unguarded, or none (default: all that fit, kept only if no worse)",
    )
    for side in ("before", "after"):
        add(f"--start-{side}", metavar="LLC_PASS", help=f"resume MIR that was dumped {side} it")
    add("-j", "--jobs", type=_job_count, default=1, help="files at a time; 0 is one per core")
    add("-q", "--quiet", action="store_true", help="print neither tables nor progress")
    add_lds_bytes(parser)
    add_llc(parser)
    add("--fetch-llvm", action="store_true", help="fetch LLVM 22 into the cache if none is found")
    add("--verify-machineinstrs", action="store_true", help="run llc's machine verifier")
    add("-O", dest="level", choices=("2", "3"), help="llc's level (default: 3)")
    add("--mattr", metavar="FEATURES", help="as in llc")
    add("--Xllc", metavar="=FLAG", action="append", default=[], help="a flag for every run of llc")
    add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    options = _options(arguments)
    if arguments.quiet:
        logging.getLogger("mirtools").setLevel(logging.ERROR)
    outputs = destinations(arguments.files, arguments.output, EXTENSIONS[options.filetype])
    if arguments.fetch_llvm:
        fetch_if_missing(arguments.llc)
    results: dict[int, CompileResult] = {}
    with closing(_compile(arguments, options)) as finished:
        for index, result in finished:
            results[index] = result = _write(result, outputs[index], arguments)
            if len(outputs) > 1 and not arguments.quiet:
                outcome = "failed" if result.error else f"wrote {outputs[index]}"
                say(f"[{len(results)}/{len(outputs)}] {result.path}: {outcome}")
            _show(result, arguments, "-" in (outputs[index], arguments.json))
    errors = [result.error for result in results.values() if result.error]
    if arguments.json and len(outputs) > 1:
        write_output(arguments.json, _log([results[index] for index in sorted(results)]))
    if errors and len(outputs) > 1:
        say(f"mirtools: {len(errors)} of {len(outputs)} files failed")
    return max((error.exit_code for error in errors), default=0)


def _compile(
    arguments: argparse.Namespace, options: CompileOptions
) -> Generator[tuple[int, CompileResult], None, None]:
    workers = min(arguments.jobs or len(os.sched_getaffinity(0)), len(arguments.files))
    if len(arguments.files) > 1 and any(map(_needs_llc, arguments.files)):
        find_toolchain(options.llc, options.timeout)  # one message, not one for each file
    progress = Progress()
    if workers == 1 and not (arguments.quiet or options.observer):
        options = replace(options, progress=progress)
    with ExitStack() as stack:
        stack.callback(progress.clear)
        executor = None
        if workers > 1:
            from mirtools.driver.workers import worker_processes

            executor = stack.enter_context(worker_processes(workers))
        for item in compile_each(arguments.files, options, executor):
            progress.clear()
            yield item


def _needs_llc(path: str) -> bool:
    """Whether a file is sure to. Triton's IR does not, but is told only by its content."""
    return path.endswith((".mir", ".bc")) or (path.endswith(".ll") and not has_triton())


def _write(result: CompileResult, path: str, arguments: argparse.Namespace) -> CompileResult:
    try:
        if result.error is None:
            if names_folder(arguments.output, arguments.files):
                make_folder_for(path)
            files: list[tuple[str, str | bytes]] = [(path, result.output)]
            if arguments.json and len(arguments.files) == 1:
                files.append((arguments.json, _log([result])))
            write_outputs(files)
    except MirError as error:
        return replace(result, output=b"", error=error)
    return replace(result, output=b"")


def _log(results: list[CompileResult]) -> str:
    files = [result.to_json() for result in results]
    return json.dumps({"version": 1, "files": files}, indent=2) + "\n"


def _show(result: CompileResult, arguments: argparse.Namespace, stdout_is_taken: bool) -> None:
    show_remarks(result.remarks, arguments.remarks)
    if result.error:
        say(str(result.error))
    elif not arguments.quiet:
        stream = sys.stderr if stdout_is_taken else sys.stdout
        for function in result.functions:
            print(format_table(function, result.source), file=stream, flush=True)


def _options(arguments: argparse.Namespace) -> CompileOptions:
    passes = arguments.passes
    if passes is not None and (not passes or ("none" in passes and len(passes) > 1)):
        raise MirError("-passes takes a list of passes, or 'none' alone")
    flags = [f"-O{arguments.level}"] if arguments.level else []
    flags += [f"-mattr={arguments.mattr}"] if arguments.mattr else []
    flags += ["-verify-machineinstrs"] if arguments.verify_machineinstrs else []
    return CompileOptions(
        cpu=arguments.mcpu,
        triple=arguments.mtriple,
        language=arguments.language,
        filetype=_filetype(arguments),
        passes=[] if passes == ["none"] else passes,
        pass_options=arguments.pass_options,
        load_passes=arguments.load_pass,
        start_before=arguments.start_before,
        start_after=arguments.start_after,
        stop_before=arguments.stop_before,
        stop_after=arguments.stop_after,
        lds_bytes=arguments.lds_bytes,
        check=not arguments.no_check,
        llc=arguments.llc,
        llc_flags=[*flags, *arguments.Xllc],
        timeout=arguments.timeout,
        observer=printer(arguments),
    )


def _filetype(arguments: argparse.Namespace) -> FileType:
    asked: FileType | None = arguments.filetype
    if asked is None and not names_folder(arguments.output, arguments.files):
        asked = filetype_of(arguments.output or "")
    return asked or ("mir" if arguments.stop_before or arguments.stop_after else "asm")


def _job_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of jobs")
    return int(text)
