"""What a compile is asked to do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mirtools.driver.runner import Observer
from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.llvm.source import Language
from mirtools.mir.text import StrPath
from mirtools.passes import Pass
from mirtools.passes.options import OptionValue

FileType = Literal["asm", "obj", "hsaco", "mir"]
EXTENSIONS: dict[FileType, str] = {"asm": ".s", "obj": ".o", "hsaco": ".hsaco", "mir": ".mir"}


def filetype_of(path: StrPath) -> FileType | None:
    """The kind of output that a file's name asks for."""
    suffix = Path(path).suffix
    aliases: dict[str, FileType] = {".co": "hsaco", ".so": "hsaco", ".S": "asm"}
    return ({extension: kind for kind, extension in EXTENSIONS.items()} | aliases).get(suffix)


@dataclass(frozen=True, kw_only=True)
class CompileOptions:
    """The settings of `mirtools compile`, under the names of its flags.

    `passes` is None for the guarded default pipeline, and empty for `-passes=none`.
    """

    cpu: str | None = None
    triple: str | None = None
    language: Language | None = None
    filetype: FileType = "asm"
    passes: Sequence[str | Pass] | None = None
    pass_options: Mapping[str, OptionValue] = field(default_factory=dict)
    load_passes: Sequence[StrPath] = ()
    start_before: str | None = None
    start_after: str | None = None
    stop_before: str | None = None
    stop_after: str | None = None
    lds_bytes: int = 0
    check: bool = True
    llc: str | None = None
    llc_flags: Sequence[str] = ()
    timeout: float = DEFAULT_TIME_LIMIT
    observer: Observer | None = None
    progress: Callable[[str], None] | None = None
