"""`mirtools opt`."""

import argparse
import sys

from mirtools.cli.arguments import add_cpu, comma_list
from mirtools.driver.files import write_output
from mirtools.driver.runner import PassRunner
from mirtools.mir import format_mir, format_mir_exactly, read_mir
from mirtools.passes.registry import Registry
from mirtools.target.prepare import prepare
from mirtools.target.vcc import widen_vcc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-")
    parser.add_argument("-o", dest="output", default="-")
    add_cpu(parser)
    parser.add_argument("--run-pass", type=comma_list, action="extend", default=[])
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--reprint", action="store_true")
    parser.add_argument("--no-check", action="store_true")
    parser.add_argument("--remarks", action="store_true")
    parser.set_defaults(pass_options={})


def run(arguments: argparse.Namespace) -> int:
    passes = Registry().build(arguments.run_pass, arguments.pass_options)
    module = read_mir(arguments.file)
    if passes:
        runner = PassRunner(prepare(module, arguments.mcpu), not arguments.no_check)
        runner.run_module(module, passes)
        for remark in runner.remarks:
            if arguments.remarks or remark.kind == "warning":
                print(remark, file=sys.stderr)
        for function in module.functions:
            for instr in function.walk():
                widen_vcc(instr, runner.target)
    if arguments.exact:
        write_output(arguments.output, format_mir_exactly(module))
    else:
        write_output(arguments.output, format_mir(module, reprint=arguments.reprint))
    return 0
