import argparse

from mirtools.cli.arguments import comma_list
from mirtools.cli.running import add_running_arguments, show_remarks
from mirtools.driver.compile import compile_data
from mirtools.driver.files import write_output
from mirtools.driver.options import EXTENSIONS, CompileOptions
from mirtools.mir.text import read_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file")
    parser.add_argument("-o", dest="output", default="-")
    parser.add_argument("--passes", type=comma_list)
    parser.add_argument("--start-before")
    parser.add_argument("--start-after")
    parser.add_argument("--verify-machineinstrs", action="store_true")
    add_running_arguments(parser)


def run(a: argparse.Namespace) -> int:
    filetype = next((k for k, e in EXTENSIONS.items() if a.output.endswith(e)), "asm")
    options = CompileOptions(
        cpu=a.mcpu,
        filetype=filetype,
        passes=[] if a.passes == ["none"] else a.passes,
        pass_options=a.pass_options,
        start_before=a.start_before,
        start_after=a.start_after,
        stop_before=a.stop_before,
        stop_after=a.stop_after,
        check=not a.no_check,
        llc_flags=["-verify-machineinstrs"] * a.verify_machineinstrs,
    )
    result = compile_data(a.file, read_bytes(a.file), options)
    show_remarks(result.remarks, a.remarks)
    write_output(a.output, result.output)
    return 0
