"""Find the AMD GPU code objects in an offload bundle, or in a host object, library or program.

The formats are those of clang's "Clang Offload Bundler" page.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import zstandard
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from mirtools.mir import MirError, Position
from mirtools.mir.text import MAX_FILE_BYTES

_ELF, _BUNDLE, _COMPRESSED = b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_HOST_SECTION = ".hip_fatbin"
_RELOCATABLE_SECTIONS = ("__CLANG_OFFLOAD_BUNDLE__", ".llvm.offloading")
# By version, the fields after the method: the sizes with and without compression, and a hash.
_COMPRESSED_HEADERS = {2: "<4sHHIIQ", 3: "<4sHHQQQ"}
_ZLIB = 0


@contextmanager
def damage_as_error(path: str) -> Iterator[None]:
    """What the readers of binary formats raise on a damaged file becomes a MirError."""
    try:
        yield
    except (
        ELFError,
        struct.error,
        zlib.error,
        zstandard.ZstdError,
        LookupError,
        OverflowError,
        TypeError,
        ValueError,
    ) as error:
        raise MirError(f"the file is damaged or cut short: {error}", Position(path)) from None


def code_objects(data: bytes, path: str) -> list[bytes]:
    """The ELF images for AMD GPUs, in the order of the file."""
    with damage_as_error(path):
        if not data.startswith(_ELF):
            return list(_bundled(data, path))
        elf = ELFFile(BytesIO(data))
        if elf["e_machine"] == "EM_AMDGPU":
            return [data]
        names = [section.name for section in elf.iter_sections()]
        if _HOST_SECTION in names:
            section = elf.get_section(names.index(_HOST_SECTION))
            return list(_bundled(data[section["sh_offset"] :][: section["sh_size"]], path))
    if any(name.startswith(_RELOCATABLE_SECTIONS) for name in names):
        note = "with -fgpu-rdc the code is made by the link: give the linked file"
        raise MirError("the object holds no final GPU code", Position(path), note)
    return []


def _bundled(data: bytes, path: str) -> Iterator[bytes]:
    """A linker puts the bundles of all its inputs one after another, with padding between."""
    while data := data.lstrip(b"\0"):
        if data.startswith(_COMPRESSED):
            bundle, size = _decompressed(data, path)
            images, _ = _entries(bundle)
        elif data.startswith(_BUNDLE):
            images, size = _entries(data)
        else:
            return
        yield from (image for image in images if image.startswith(_ELF) and _is_for_gpu(image))
        data = data[size:]


def _is_for_gpu(image: bytes) -> bool:
    return bool(ELFFile(BytesIO(image))["e_machine"] == "EM_AMDGPU")


def _entries(bundle: bytes) -> tuple[list[bytes], int]:
    """The files in a bundle, and where it ends."""
    place = end = len(_BUNDLE) + 8
    images = []
    for _ in range(struct.unpack_from("<Q", bundle, len(_BUNDLE))[0]):
        offset, size, name_length = struct.unpack_from("<QQQ", bundle, place)
        if offset + size > len(bundle):
            raise ValueError("an entry of the bundle lies past its end")
        place += 24 + name_length
        images.append(bundle[offset : offset + size])
        end = max(end, place, offset + size)
    return images, end


def _decompressed(data: bytes, path: str) -> tuple[bytes, int]:
    (version,) = struct.unpack_from("<H", data, len(_COMPRESSED))
    if version not in _COMPRESSED_HEADERS:
        note = "unpack it with: clang-offload-bundler --unbundle"
        raise MirError(f"cannot read version {version} of compressed bundles", Position(path), note)
    header = struct.Struct(_COMPRESSED_HEADERS[version])
    _, _, method, total, size, _ = header.unpack_from(data)
    if not 0 < size <= MAX_FILE_BYTES:
        message = f"the bundle unpacks to over the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise MirError(message, Position(path))
    packed = data[header.size : total]
    if method == _ZLIB:
        return zlib.decompressobj().decompress(packed, size), total
    return zstandard.ZstdDecompressor().stream_reader(packed).read(size), total
