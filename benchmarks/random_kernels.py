"""Seeded random kernels: loops with LDS, fences, barriers, copies, divergence and
matrix instructions. Each is free of races, so its result does not depend on timing.

A kernel is a tree of statements, any of which can be deleted. Barriers are added as it is written.
"""

import random
from typing import NamedTuple

CPUS = ("gfx1250", "gfx950", "gfx942")
TABLE_SIZE = 1024  # of each input, in elements of 16 bytes
OWN_SLOTS = 4  # of 16 bytes, which a thread stores to and loads from
MOST_RESULTS = 256  # likewise, for the variables' last values
BUFFERS = 3  # in LDS, each with 16 bytes for each thread

_ANYWHERE = ["integer"] * 3 + ["real"] * 3 + ["halves", "wide", "packed", "convert", "load", "load"]
_ANYWHERE += ["buffer_load", "store", "reload", "atomic", "private", "rescale", "scalar"]
_CONVERGED = ["matrix"] * 8 + ["lds_read"] * 4 + ["lds_write"] * 3 + ["copy", "lanes", "barrier"]


class Statement(NamedTuple):
    kind: str
    seed: int
    body: tuple["Statement", ...] = ()


class RandomKernel(NamedTuple):
    """Its arguments are: floats, integers, halves, output, counters, and the number of trips."""

    cpu: str
    waves: int
    tiles: int  # accumulators
    is_expert: bool
    statements: tuple[Statement, ...]

    @property
    def threads(self) -> int:
        return self.waves * (32 if self.cpu == "gfx1250" else 64)


def random_kernel(seed: int) -> RandomKernel:
    choose = random.Random(seed)

    def block(length: int, depth: int, is_converged: bool) -> tuple[Statement, ...]:
        return tuple(statement(depth, is_converged) for _ in range(length))

    def statement(depth: int, is_converged: bool) -> Statement:
        number = choose.getrandbits(32)
        if depth < 3 and choose.random() < nesting:
            kind = choose.choice(["divergent_if", "divergent_if", "divergent_loop", "if", "loop"])
            stays = is_converged and not kind.startswith("divergent")
            return Statement(kind, number, block(choose.randint(1, 5), depth + 1, stays))
        return Statement(choose.choice(others + _CONVERGED * is_converged), number)

    nesting = choose.choice([0, 0, 0.05, 0.15])
    others = choose.sample(_ANYWHERE, choose.randint(4, len(_ANYWHERE)))
    tiles = choose.choice([1, 2, 2, 3, 4, 4, 6, 8, 8, 34])
    loop = block(choose.randint(6, 28), 1, True)
    loop += (Statement("all_tiles", choose.getrandbits(32)),) * (choose.random() < 0.6 or tiles > 8)
    main = Statement("main_loop", 0, tuple(choose.sample(loop, len(loop))))
    statements = (
        *block(choose.randint(0, 4), 1, True),
        main,
        *block(choose.randint(0, 4), 1, True),
    )
    return RandomKernel(
        CPUS[seed % 3], choose.choice([2, 2, 3]), tiles, choose.random() < 0.6, statements
    )


def walk(statements: tuple[Statement, ...]) -> list[Statement]:
    return [inner for each in statements for inner in (each, *walk(each.body))]
