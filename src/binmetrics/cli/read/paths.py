"""Find the files that the user means, and read columns from their folders' names."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from binmetrics.cli.read import patterns
from binmetrics.cli.request import Refusal

STANDARD_INPUT = Path("-")
_MARKER = re.compile(r"_(SUCCESS|temporary|committed_\d+|started_\d+|(common_)?metadata)")
_EMPTY_GZIP_BYTES = 20
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # DuckDB 1.4 writes the second.


def _glob(pattern: str) -> list[Path]:
    return [*map(Path, sorted(glob.glob(pattern, recursive=True)))]  # noqa: PTH207


def _refuse_versioned(folder: Path) -> None:
    """Refuse a Delta, Iceberg or Hudi table, whose files still hold deleted rows."""
    for marker, kind, cure in [
        ("_delta_log", "a Delta", f"Read it {patterns.DELTA}"),
        ("metadata/*.metadata.json", "an Iceberg", f"Name its current version, {patterns.ICEBERG}"),
        (".hoodie", "a Hudi", "Give a Parquet export, made with Spark."),
    ]:
        if any(folder.glob(marker)):
            raise Refusal(f"{folder} is {kind} table, whose files include deleted rows. {cure}")


def _in_folder(folder: Path) -> list[Path]:
    """List a folder's files, without empty ones and those that Spark and Hive hide."""
    paths = _glob(f"{glob.escape(str(folder))}/**")
    return [
        file
        for file in paths
        if not any(re.fullmatch(r"_[^=]*", part) for part in file.relative_to(folder).parts)
        and file.is_file()
        and file.stat().st_size > (_EMPTY_GZIP_BYTES if file.suffix == ".gz" else 0)
    ]


def find_files(names: Sequence[str]) -> list[Path]:
    files: dict[Path, Path] = {}
    for pattern in names:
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
    # A single file that the user named cannot hold two versions of a row, so it needs no check.
    if len(files) > 1 or any(one != "-" and not Path(one).is_file() for one in names):
        for folder in sorted({folder for file in files for folder in file.parents}):
            _refuse_versioned(folder)
    return list(files.values())


def partitions(file: Path) -> dict[str, str | None]:
    """Read the columns that folders such as `region=south` give to all of a file's rows."""
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
    return {
        unquote(name): None if value in _NULL_PARTITIONS else unquote(value)
        for name, value in pairs
    }
