"""Decode a file's bytes as text, block by block, so that no file is held whole in memory."""

import codecs
import gzip
import math
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer

from binmetrics.cli.read.paths import STANDARD_INPUT
from binmetrics.cli.request import Refusal

LONGEST_LINE = 10_000_000
TOO_LONG = f"is longer than the limit of {LONGEST_LINE // 10**6} MB."
UNDECODABLE = "Name its encoding with --encoding, such as cp850, mac-roman, shift-jis or utf-16-le."
# A gzip file is refused if it expands both by more than this factor and past this many bytes.
MOST_EXPANSION, ALWAYS_UNPACKED = 100, 500_000_000
_BLOCK = 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def first_bytes(file: Path) -> bytes:
    with file.open("rb") as data:
        return data.read(100)


def unpacked(file: Path, scratch: Path) -> Path:
    """Give a plain file that can be read twice, by copying a pipe or unpacking a gzip file."""
    if file == STANDARD_INPUT or not file.is_file():
        source = nullcontext(sys.stdin.buffer) if file == STANDARD_INPUT else file.open("rb")
        with source as data, (scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(data, copy)
        file = scratch / "piped"
    if not first_bytes(file).startswith(b"\x1f\x8b"):
        return file
    with gzip.open(file) as packed, (scratch / "unpacked").open("wb") as copy:
        while copy.write(packed.read(_BLOCK)):
            if copy.tell() > max(MOST_EXPANSION * file.stat().st_size, ALWAYS_UNPACKED):
                raise Refusal(
                    f"it expands more than {MOST_EXPANSION} times, past {ALWAYS_UNPACKED // 10**6} "
                    "MB. If that is as it should be, unpack it first."
                )
    return scratch / "unpacked"


def _blocks(file: Path) -> Iterator[bytes]:
    """Yield the file's bytes in blocks, extending each so that it does not split a character."""
    with file.open("rb") as data:
        while block := data.read(_BLOCK):
            while block[-1] > 127 and len(block) < 2 * _BLOCK and (more := data.read(1000)):
                block += more
            yield block


def _encoding(file: Path) -> str:
    """Detect the encoding from a byte order mark, or else from the first non-ASCII bytes.

    Without a mark, only UTF-8 and Windows-1252 are recognised.
    """
    sample = next((block for block in _blocks(file) if not block.isascii()), b" ")
    found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not found:
        raise Refusal(f"it is neither UTF-8 nor Windows-1252. {UNDECODABLE}")
    # Its own favourite can be Windows-1252 where the text is valid UTF-8.
    return min((match.encoding for match in found), key=_ENCODINGS.index)


@dataclass(frozen=True)
class Text:
    file: Path
    encoding: str
    notes: tuple[str, ...]

    @classmethod
    def of(cls, file: Path, given: str | None) -> "Text":
        encoding = codecs.lookup(given or _encoding(file)).name
        note = "it is not valid UTF-8, and was read as Windows-1252. For another, use --encoding."
        return cls(file, encoding, (note,) if encoding == "cp1252" and not given else ())

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open the file with line ends normalised, and skip any byte order mark."""
        with self.file.open(encoding=self.encoding) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def head(self, count: int) -> list[str]:
        with self.open() as text:
            lines = list(islice(iter(lambda: text.readline(LONGEST_LINE + 1), ""), count))
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise Refusal(
                    f"this is not text, Parquet, Arrow or xlsx, or it is UTF-16. {UNDECODABLE}"
                )
            if len(line) > LONGEST_LINE:
                raise Refusal(f"line {number} {TOO_LONG}")
        return lines

    def may_join_lines(self, n_rows: int) -> bool:
        """Tell whether a quoted cell may span lines: the file has quotes, and surplus lines."""
        has_quotes = any(b'"' in block for block in _blocks(self.file))
        breaks = (block.count(b"\n") for block in _blocks(self.file))
        return has_quotes and sum(breaks) > n_rows

    def rewritten(self, copy: Path, skip: int = 0, edit: Callable[[str], str] = str) -> "Text":
        """Copy the text as UTF-8 without its first `skip` lines, passing whole lines to `edit`."""
        with self.open() as text, copy.open("wb") as written:
            for _ in range(skip):
                text.readline()
            while block := text.read(_BLOCK) + text.readline(LONGEST_LINE):
                written.write(edit(block).encode())
        return Text(copy, "utf-8", self.notes)
