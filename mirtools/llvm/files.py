"""Write outputs whole or not at all, and keep what a bug report needs."""

import os
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mirtools.mir import MirError, Position
from mirtools.mir.text import StrPath, encode


def write_output(path: StrPath, content: str | bytes) -> None:
    """Replace a file in one step, or write to standard output for `-`."""
    write_outputs([(path, content)])


def write_outputs(outputs: Iterable[tuple[StrPath, str | bytes]]) -> None:
    """Write several files. None is replaced unless all can be written."""
    drafts: dict[Path, Path] = {}
    streams = []
    try:
        for path, content in outputs:
            data = encode(content) if isinstance(content, str) else content
            # Renaming onto /dev/null or a pipe would destroy it.
            if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                streams.append((path, data))
                continue
            final = Path(os.path.realpath(path))
            draft = final.with_name(f".mirtools-{os.urandom(8).hex()}")
            drafts[draft] = final
            draft.write_bytes(data)
            if final.exists():
                draft.chmod(stat.S_IMODE(final.stat().st_mode))
        for path, data in streams:
            _write_stream(path, data)
        for draft, path in drafts.items():
            draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MirError(f"cannot write the file: {error.strerror}", Position(str(path))) from None
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()


def _write_stream(path: StrPath, data: bytes) -> None:
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        Path(path).write_bytes(data)


def keep_files(files: Mapping[str, str | bytes]) -> Path:
    """Save a reproducer in a new temporary folder that outlives this run."""
    import tempfile

    folder = Path(tempfile.mkdtemp(prefix="mirtools-reproducer-"))
    for name, content in files.items():
        write_output(folder / name, content)
    return folder
