"""What weights cost in SQL's aggregates that rank, and how that grows with the rows."""

from collections.abc import Iterator

from benchmarks.contenders import Work, query
from benchmarks.data import Data
from benchmarks.harness import measure, print_table

MILLION = 1_000_000
CALLS = [
    "roc_auc(y, s, w)",
    "roc_auc(y, s, w, 0.1)",
    "average_precision(y, s, w)",
    "ks(y, s, w)",
    "eer(y, s, w)",
    "precision_at_k(y, s, 100, w, 'frequency')",
    "tpr_at_fpr(y, s, 0.01, w)",
]
SHAPES = {
    "A million rows": Data(rows=MILLION, weighted=True),
    "in 1,000 groups": Data(1000, rows=MILLION, weighted=True),
    "Four million rows": Data(rows=4 * MILLION, weighted=True),
}


def _job(data: Data, call: str) -> Work:
    return query(data, f"SELECT {', '.join([*data.by, call])} FROM t GROUP BY ALL")


def _rows() -> Iterator[list[str]]:
    plain = "roc_auc(y, s)"
    for call in [plain, *CALLS]:
        pairs = [
            (measure(_job, data, call), measure(_job, data, plain)) for data in SHAPES.values()
        ]
        yield [f"`{call}`", *(f"{own}, {own.seconds / base.seconds:.1f}×" for own, base in pairs)]


def run() -> None:
    print_table("Weights in SQL's aggregates", ["Call", *SHAPES], _rows())
