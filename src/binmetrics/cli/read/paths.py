"""Which files the user means, and what their folders' names say."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from binmetrics.cli.request import Refusal

STANDARD_INPUT = Path("-")
_MARKER = re.compile(r"_(SUCCESS|temporary|committed_\d+|started_\d+|(common_)?metadata)")
_EMPTY_GZIP_BYTES = 20


def _glob(pattern: str) -> list[Path]:
    return [*map(Path, sorted(glob.glob(pattern, recursive=True)))]  # noqa: PTH207


def _in_folder(folder: Path) -> list[Path]:
    """Without what Spark and Hive hide, and without their empty parts."""
    paths = _glob(f"{glob.escape(str(folder))}/**")
    for table in (*paths, *folder.resolve().parents):
        if table.is_dir() and (table / "_delta_log").exists():
            raise Refusal(f"{table} is a Delta table, whose files include deleted rows. Export it.")
    return [
        file
        for file in paths
        if not any(re.fullmatch(r"_[^=]*", part) for part in file.relative_to(folder).parts)
        and file.is_file()
        and file.stat().st_size > (_EMPTY_GZIP_BYTES if file.suffix == ".gz" else 0)
    ]


def find_files(patterns: Iterable[str]) -> list[Path]:
    files: dict[Path, Path] = {}
    for pattern in patterns:
        paths = [Path(pattern)]
        if paths != [STANDARD_INPUT] and not paths[0].exists():
            paths = [
                path
                for path in _glob(pattern)
                if not any(_MARKER.fullmatch(part) and part not in pattern for part in path.parts)
            ]
        found = [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]
        if not found:
            raise Refusal(f"No file matches {pattern}.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def partitions(file: Path) -> dict[str, str | None]:
    """The columns that folders such as `region=south` give to all of a file's rows."""
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
