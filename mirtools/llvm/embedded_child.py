"""The child process of embedded.py: `print`, or `compile TRIPLE CPU FLAG...`, as a filter."""

import sys


def main(action: str, *settings: str) -> int:
    from llvmlite import binding

    data = sys.stdin.buffer.read()
    try:
        if data.startswith(b"BC\xc0\xde"):
            module = binding.parse_bitcode(data)
        else:
            module = binding.parse_assembly(data.decode(errors="replace"))
        module.verify()
    except RuntimeError as error:
        sys.stderr.write(f"bad input: {error}".replace("<string>", "<stdin>"))
        return 1
    if action == "print":
        sys.stdout.buffer.write(str(module).encode())
        return 0

    triple, cpu, *flags = settings
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    features = ",".join(flag[7:] for flag in flags if flag.startswith("-mattr="))
    for flag in (flag for flag in flags if not flag.startswith("-mattr=")):
        binding.set_option("mirtools", flag)
    target = binding.Target.from_triple(triple)
    machine = target.create_target_machine(
        cpu=cpu, features=features, opt=3, reloc="pic", codemodel="default"
    )
    module.triple, module.data_layout = triple, str(machine.target_data)
    sys.stdout.buffer.write(machine.emit_assembly(module).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
