"""Synthetic rows: 20% positives, scores that rank them fairly well, and equal segments."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl

import binmetrics as bm

CACHE = Path(__file__).parent / ".data"
SEGMENTS = (1, 10, 100, 1000)


def write_rows(rows: int) -> None:
    import numpy as np

    def chunk(seed: int, n: int) -> pl.DataFrame:
        random = np.random.default_rng(seed)
        y = random.random(n) < 0.2
        s = 1 / (1 + np.exp(1 - 1.2 * y - random.normal(size=n)))
        segments = {f"g{k}": random.integers(0, k, n) for k in SEGMENTS}
        w = random.lognormal(size=n).round(2) + 0.01
        scores = {"s": s, "s3": s.round(3), "s2": s + random.random(n)}
        clusters = random.integers(0, rows // 10, n)
        return pl.DataFrame({"y": y.astype("int8"), **scores, "w": w, **segments, "c": clusters})

    folder = CACHE / str(rows)
    folder.mkdir(parents=True, exist_ok=True)
    for seed, start in enumerate(range(0, rows, 10_000_000)):
        file = folder / f"{seed}.parquet"
        if not file.exists():
            chunk(seed, min(rows - start, 10_000_000)).write_parquet(file.with_suffix(".part"))
            file.with_suffix(".part").rename(file)


@dataclass(frozen=True)
class Data:
    """A label `y`, a score `s`, and where they apply a weight `w` and a segment `g`."""

    segments: int = 1
    rounded: bool = False
    weighted: bool = False
    rows: int = 10_000_000
    paired: bool = False  # with a second score, `s2`
    clustered: bool = False  # with `c`, a cluster of about ten rows that spans segments

    @property
    def files(self) -> str:
        return str(CACHE / str(self.rows) / "*.parquet")

    @property
    def by(self) -> list[str]:
        return ["g"] if self.segments > 1 else []

    @property
    def weight(self) -> str | None:
        return "w" if self.weighted else None

    @property
    def _columns(self) -> dict[str, str]:
        columns = {
            "y": "y",
            "s": "s3" if self.rounded else "s",
            "w": self.weight,
        }
        columns["g"] = f"g{self.segments}" if self.by else None
        columns["c"] = "c" if self.clustered else None
        columns["s2"] = "s2" if self.paired else None
        return {name: source for name, source in columns.items() if source}

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.files).select(**self._columns)

    def load(self) -> pl.DataFrame:
        return self.scan().collect().rechunk()

    def connect(
        self, kind: str = "TABLE", more: dict[str, str] | None = None
    ) -> duckdb.DuckDBPyConnection:
        """A connection with the macros, and the rows as the table or view `t`."""
        con = duckdb.connect(config={"temp_directory": str(CACHE / "spill")})
        con.execute("SET enable_progress_bar = false")
        bm.install(con)
        columns = ", ".join(f"{source} AS {name}" for name, source in self._columns.items())
        rows = f"SELECT {columns} FROM read_parquet($${self.files}$$)"
        derived = "".join(f", {one} AS {name}" for name, one in (more or {}).items())
        con.execute(f"CREATE {kind} t AS SELECT *{derived} FROM ({rows})")
        return con
