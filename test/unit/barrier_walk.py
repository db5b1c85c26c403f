"""Follow every path through the text of assembly, counting LDS accesses. It uses no mirtools."""

import re


def lds_in_flight_at_barriers(assembly):
    """The numbers of the lines of barriers that an unfinished LDS access can reach."""
    lines = [line.partition(";")[0].strip() for line in assembly.splitlines()]
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    paths = [(labels[name], False) for name in re.findall(r"\.type\s+(\w+),@function", assembly)]
    seen, found = set(), set()
    while paths:
        number, in_flight = state = paths.pop()
        if state in seen or lines[number].startswith(("s_endpgm", "s_setpc", "s_set_pc")):
            continue
        seen.add(state)
        line = lines[number]
        if in_flight and re.match(r"s_barrier$|s_barrier_signal", line):
            found.add(number + 1)
        if re.match(r"ds_(?!b?permute|swizzle)", line):
            in_flight = True
        elif _empties_lds(line):
            in_flight = False
        if re.match(r"s_c?branch", line):
            paths.append((labels[line.split()[1]], in_flight))
        if not line.startswith("s_branch"):
            paths.append((number + 1, in_flight))
    return sorted(found)


def _empties_lds(line):
    split = re.match(r"s_wait_\w*dscnt (\w+)", line)
    return "lgkmcnt(0)" in line or bool(split and int(split[1], 0) & 0x3F == 0)
