"""Split the user's query into tokens, to find the files that it reads and to hide its secrets."""

import glob
import re
from itertools import pairwise
from typing import NamedTuple

import duckdb

from binmetrics.cli.read.engine import literal

_PLAIN_STRING = re.compile(r"'((?:[^']|'')*)'")
# A name in double quotes can stand for a string, so only a plain one counts as a word.
_WORD = re.compile(r'[\w.]+|"[\w ]+"(?!")|(?:(?!--|/\*)[^\w\s\'"$])+')
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?")


class Token(NamedTuple):
    text: str  # This runs up to the next token, so it can end with blanks and comments.
    is_string: bool

    @property
    def word(self) -> str | None:
        """Give the keyword, name, number or operator that the token is, if it is one."""
        word = None if self.is_string else _WORD.match(self.text)
        return word[0] if word else None

    @property
    def string(self) -> str | None:
        string = _PLAIN_STRING.match(self.text)
        return string[1].replace("''", "'") if string else None

    @property
    def names_a_local_file(self) -> bool:
        return any(glob.iglob(self.string or "", recursive=True))  # noqa: PTH207


def tokens(sql: str) -> list[Token]:
    """Split a query, leaving out any comment before its first word. DuckDB counts in bytes."""
    data = sql.encode()
    found = [one for one in duckdb.tokenize(sql) if one[1] != duckdb.token_type.comment]
    return [
        Token(data[start:end].decode(), kind == duckdb.token_type.string_const)
        for (start, kind), (end, _) in pairwise([*found, (len(data), None)])
    ]


def without_secrets(sql: str) -> str:
    """Drop a query's comments, and hide each string but a date or the name of a local file."""

    def shown(token: Token) -> str:
        kept, string = token.word or "'…'", token.string or ""
        if token.names_a_local_file or _DATE.fullmatch(string):
            kept = literal(string)
        blanks = token.text[len(token.text.rstrip()) :]
        return kept + (blanks or " " * token.text.endswith("*/"))

    return "".join(map(shown, tokens(sql))).strip()
