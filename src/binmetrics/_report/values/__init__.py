"""Read each column's values by its role, alike for a file, a query and a frame."""

from collections.abc import Mapping

import polars as pl

from binmetrics._report.dataset import Dataset
from binmetrics._report.options import Options
from binmetrics._report.values.cells import trimmed
from binmetrics._report.values.cohorts import (
    as_clusters,
    as_feature,
    find_cohort,
    name_cohorts,
)
from binmetrics._report.values.labels import name_positives
from binmetrics._report.values.times import as_dates


def read_values(
    rows: Dataset,
    options: Options,
    edges: Mapping[str, list[float]],
    references: Mapping[str, object],
) -> None:
    """Turn the columns of `rows` into cohorts, Booleans and periods. Numbers must be read by now.

    `edges` and `references` are keyed by role.
    """
    types = rows.frame.schema
    for key, own in edges.items():
        rows.cut_into_bands(key, own)
    rows.check_adjusting(options)
    name_cohorts(rows, options)
    name_positives(rows, options)
    for role in options.features:
        rows.put(as_feature(rows.frame[role], rows.names[role], options))
    if options.time is not None:
        dates, notes = as_dates(rows.frame["time"], rows.names["time"], options)
        rows.put_periods(dates, options)
        rows.notes += notes
    for key, value in references.items():
        is_typed = not isinstance(value, str) and types[key].is_temporal()
        given = pl.Series([value]).cast(types[key]) if is_typed else pl.Series([value])
        rows.references[key] = find_cohort(rows.frame[key], rows.names[key], given, options)
    if options.cluster is not None:
        rows.put(as_clusters(rows.frame["cluster"], rows.names["cluster"], options))
    pair = rows.frame.select(*options.identities)
    if not all(dtype.is_integer() for dtype in pair.dtypes):
        # One identity must read alike on both sides, though one may write 7 as 7.0 or 007.
        texts = (trimmed(side).str.replace(r"^0*(\d+?)(\.0*)?$", "$1") for side in pair)
        pair = pair.with_columns(texts)
    for side in pair:
        rows.put(as_clusters(side, rows.names[side.name], options))
