"""Arguments that several commands share."""

import argparse


def add_cpu(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mcpu", metavar="CPU", help="gfx1250 or gfx950, unless the input says")
    parser.add_argument(
        "--mtriple", metavar="TRIPLE", help="as in llc (default: the input's, or amdgcn-amd-amdhsa)"
    )


def add_lds_bytes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lds-bytes",
        metavar="N",
        type=_byte_count,
        default=0,
        help="the LDS that the launch adds to each workgroup, as Triton's metadata.shared",
    )


def _byte_count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of bytes")
    return int(text)


def comma_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def positive_number(text: str) -> float:
    number = float(text)
    if not 0 < number < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and a million")
    return number
