"""Turn code objects into assembly, with their kernel descriptors and metadata."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import msgpack
import yaml
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from mirtools.llvm.process import DEFAULT_TIME_LIMIT, run_tool
from mirtools.llvm.reading.bundles import damage_as_error
from mirtools.llvm.reading.listing import assembly_of_listing
from mirtools.llvm.toolchain import find_toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode
from mirtools.target.cpus import HARDWARE

# Of the ELF header's flags, and the type of the metadata's note, in LLVM's AMDGPU usage guide.
_MACHINE_MASK, _XNACK_MASK, _XNACK_OFF = 0xFF, 0x300, 0x200
_METADATA_NOTE = "AMDGPU", "32"
_DESCRIPTOR = re.compile(r"^\.amdhsa_kernel (.*)\n(?:\t.*\n)*\.end_amdhsa_kernel\n", re.MULTILINE)
_SGPR_COUNT = re.compile(r"(?<=\.amdhsa_next_free_sgpr )\d+")


@dataclass(frozen=True)
class CodeObject:
    """`symbols_of_code` has the address of each symbol in a text section, by name."""

    image: bytes
    cpu: str
    has_xnack: bool
    metadata: dict[str, Any]
    symbols_of_code: dict[str, int]
    has_kernels: bool
    functions: frozenset[str]

    @classmethod
    def read(cls, image: bytes, path: str) -> "CodeObject":
        with damage_as_error(path):
            elf = ELFFile(BytesIO(image))
            metadata: dict[str, Any] = {}
            symbols, code = [], set()
            for index, section in enumerate(elf.iter_sections()):
                if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                    code.add(index)
                elif isinstance(section, SymbolTableSection):
                    symbols += [item for item in section.iter_symbols() if item.name]
                elif isinstance(section, NoteSection):
                    for note in section.iter_notes():
                        if (note["n_name"], str(note["n_type"])) == _METADATA_NOTE:
                            _merge(metadata, dict(msgpack.unpackb(note["n_descdata"])))
            return cls(
                image,
                _cpu_of(elf["e_flags"] & _MACHINE_MASK, metadata),
                elf["e_flags"] & _XNACK_MASK != _XNACK_OFF,
                metadata,
                {item.name: item["st_value"] for item in symbols if item["st_shndx"] in code},
                any(item.name.endswith(".kd") for item in symbols),
                frozenset(item.name for item in symbols if item["st_info"]["type"] == "STT_FUNC"),
            )

    def listing(self, path: str, *flags: str) -> str:
        """What `llvm-objdump -d` prints."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "code.o")
            file.write_bytes(self.image)
            command = [find_toolchain().tool("llvm-objdump"), "-d", *flags, str(file)]
            outcome = run_tool(command, b"", DEFAULT_TIME_LIMIT)
        if outcome.failure:
            reason = outcome.messages.strip().rpartition("': ")[2][:200] or outcome.failure
            raise MirError(f"llvm-objdump cannot read the code: {reason}", Position(path))
        return decode(outcome.output)

    def descriptors(self, path: str) -> Iterator[tuple[str, str]]:
        """The name and the `.amdhsa_kernel` block of each kernel."""
        if not self.has_kernels:
            return
        counts = {item.get(".name"): item.get(".sgpr_count") for item in _kernels(self.metadata)}
        for block in _DESCRIPTOR.finditer(self.listing(path, "--section=.rodata")):
            # The descriptor rounds the count, and gfx1250's has none: a wave gets all SGPRs.
            count = counts.get(block[1]) or HARDWARE[self.cpu].registers.sgprs
            yield block[1], _SGPR_COUNT.sub(str(count), block[0])


def assembly_of(objects: Sequence[CodeObject], path: str) -> str:
    """One file for code objects of one CPU. Of functions with one name, the first is kept.

    The first object's instructions keep the line numbers of `llvm-objdump -d`.
    """
    pieces = []
    descriptors: dict[str, str] = {}
    metadata: dict[str, Any] = {}
    seen: set[str] = set()
    for item in objects:
        pieces.append(assembly_of_listing(item.listing(path), path, item.functions, seen))
        seen |= item.functions
        descriptors = dict(item.descriptors(path)) | descriptors
        _merge(metadata, item.metadata)
    features = "" if any(item.has_xnack for item in objects) else ":xnack-"
    pieces.append(f'.amdgcn_target "amdgcn-amd-amdhsa--{objects[0].cpu}{features}"\n')
    pieces += [".section .rodata\n", *descriptors.values()]
    if metadata:
        text = yaml.dump(metadata, Dumper=yaml.CSafeDumper, width=1 << 20)
        pieces.append(f".amdgpu_metadata\n---\n{text}...\n.end_amdgpu_metadata\n")
    return "".join(pieces)


def _cpu_of(machine: int, metadata: dict[str, Any]) -> str:
    for cpu in HARDWARE.values():
        if cpu.elf_machine == machine:
            return cpu.name
    stated = re.search(r"gfx[\w-]+", str(metadata.get("amdhsa.target")))
    return stated[0] if stated and stated[0] not in HARDWARE else f"AMD GPU number {machine:#x}"


def _kernels(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(kernel) for kernel in metadata.get("amdhsa.kernels", ())]


def _merge(metadata: dict[str, Any], more: dict[str, Any]) -> None:
    """A linked object has a note for each of its inputs."""
    known = _kernels(metadata)
    names = {kernel.get(".name") for kernel in known}
    metadata.update(more | metadata)
    if added := [kernel for kernel in _kernels(more) if kernel.get(".name") not in names]:
        metadata["amdhsa.kernels"] = known + added
