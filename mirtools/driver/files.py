"""Write outputs whole or not at all, and keep what a bug report needs."""

import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path

from mirtools.mir import MirError, Position
from mirtools.mir.text import StrPath, encode


def write_output(path: StrPath, content: str | bytes) -> None:
    """Replace a file in one step, or write to standard output for `-`."""
    data = encode(content) if isinstance(content, str) else content
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # Renaming onto /dev/null or a pipe would destroy it.
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise MirError(f"cannot write the file: {error.strerror}", Position(str(path))) from None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".mirtools-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        if path.exists():
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def keep_files(files: Mapping[str, str | bytes]) -> Path:
    """Save a reproducer in a new temporary folder that outlives this run."""
    import tempfile

    folder = Path(tempfile.mkdtemp(prefix="mirtools-reproducer-"))
    for name, content in files.items():
        write_output(folder / name, content)
    return folder
