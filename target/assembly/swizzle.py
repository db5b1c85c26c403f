"""The `offset` that `ds_swizzle_b32` spells as `swizzle(MODE,...)`. Source: llvm-mc 22."""

from mirtools.target.assembly.fields import parse_integer

_LANE_MASK = 31


def swizzle_offset(text: str) -> int | None:
    """None if the text is no pattern that we know."""
    mode, *arguments = text.removeprefix("swizzle(").removesuffix(")").split(",")
    if mode == "BITMASK_PERM":
        return _by_letters("".join(arguments).strip('"'))
    match mode, [parse_integer(argument) for argument in arguments]:
        case "QUAD_PERM", [int(a), int(b), int(c), int(d)] if 0 <= a | b | c | d < 4:
            return 0x8000 | a | b << 2 | c << 4 | d << 6
        case "BROADCAST", [2 | 4 | 8 | 16 | 32 as size, int(lane)] if 0 <= lane < size:
            return _by_masks(_LANE_MASK + 1 - size, lane, 0)
        case "SWAP", [1 | 2 | 4 | 8 | 16 as size]:
            return _by_masks(_LANE_MASK, 0, size)
        case "REVERSE", [2 | 4 | 8 | 16 | 32 as size]:
            return _by_masks(_LANE_MASK, 0, size - 1)
        case "FFT", [int(pattern)] if 0 <= pattern <= _LANE_MASK:
            return 0xE000 | pattern
        case "ROTATE", [0 | 1 as direction, int(count)] if 0 <= count <= _LANE_MASK:
            return 0xC000 | direction << 10 | count << 5
    return None


def _by_masks(kept: int, forced: int, flipped: int) -> int:
    return kept | forced << 5 | flipped << 10


def _by_letters(letters: str) -> int | None:
    """Each bit of the lane's number, from the highest: 0, 1, preserved or inverted."""
    if len(letters) != 5 or letters.strip("01pi"):
        return None

    def mask(chosen: str) -> int:
        return sum(1 << bit for bit, letter in enumerate(reversed(letters)) if letter in chosen)

    return _by_masks(mask("pi"), mask("1"), mask("i"))
