"""Name the formats that the command does not read, so that none is taken for damaged text."""

from binmetrics.cli.read import patterns
from binmetrics.cli.request import Refusal

# Each format is known by the suffixes of its files, and by the bytes that they start with.
_TO_CONVERT: dict[str, tuple[str | bytes, ...]] = {
    "a Stata file": (".dta", b"<stata_dta>"),
    "an SPSS file": (".sav", ".zsav", b"$FL2@", b"$FL3@"),
    "a SAS file": (".sas7bdat", ".xpt", b"HEADER RECORD***"),
    "an ORC file": (".orc",),
    "an HDF5 file": (".h5", ".hdf5", b"\x89HDF"),
    "a pickle": (".pkl", ".pickle"),
    "an Avro file": (".avro", b"Obj\x01"),
    "a Weka ARFF file": (".arff", b"@relation", b"@RELATION"),
    "a Feather file of version 1": (b"FEA1\0",),
    "R data": (".rds", ".rda", ".rdata"),
    "NumPy data": (".npy", ".npz", b"\x93NUMPY"),
    "an old or encrypted Excel workbook": (b"\xd0\xcf\x11\xe0",),
}
_ARCHIVES = (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


def is_duckdb(start: bytes) -> bool:
    return start[8:12] == b"DUCK" and b"\0" in start


def refuse_foreign(suffix: str, start: bytes) -> None:
    def fits(signs: tuple[str | bytes, ...]) -> bool:
        return any(start.startswith(s) if isinstance(s, bytes) else s == suffix for s in signs)

    if is_duckdb(start):
        raise Refusal(
            f"it is a DuckDB database. Keep it as FILE and name a table, {patterns.TABLE}"
        )
    if start.startswith(b"SQLite format 3\0"):
        raise Refusal(f"it is an SQLite database. Read it in place of FILE, {patterns.SQLITE}")
    if fits(_ARCHIVES):
        raise Refusal("it is an archive, which is not read. Unpack it first.")
    for name, signs in _TO_CONVERT.items():
        if fits(signs):
            raise Refusal(f"it is {name}, which is not read. Save it as Parquet or CSV.")
