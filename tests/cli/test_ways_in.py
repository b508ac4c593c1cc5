"""The same rows give the same answer as a file, a query, a pandas frame and a Polars frame."""

import json
import re
import shlex
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import binmetrics as bm

# Each column has a few values, of which the first is the positive, the flag or the first cohort.
LABELS = [
    ([1, 0], None),
    ([1.0, 0.0, None], None),
    ([True, False], None),
    (["Yes", "no", "NA"], None),
    (["fraud", "legit", "NA", " Fraud"], "fraud"),
    ([2, 1], 2),
]
SCORES = [[0.9, 0.1], [1, 0], [0.5, 0.49, None]]
COHORTS = [["a", "b"], [7, 10], ["01", "1"], ["1.1", "1.10"], ["Süd", "Ost", "SÜD "], [0.5, 1.5]]
_INDIA, _NEW_YORK = timezone(timedelta(hours=5.5)), ZoneInfo("America/New_York")
TIMES = [
    [date(2026, 1, 31), date(2026, 2, 1)],
    [datetime(2026, 1, 31, 23), datetime(2026, 2, 1, 1)],
    [datetime(2026, 1, 31, 23, tzinfo=_NEW_YORK), datetime(2026, 2, 1, 1, tzinfo=_NEW_YORK)],
    ["2026-01-31T23:30:00+01:00", "2026-02-01T00:30:00+02:00"],
    ["2026-01", "2026-02"],
    ["01/31/2026", "02/01/2026"],
    [20260131, 20260201],
]
# These are refusals of a query, for what DuckDB has lost by the time that we see the rows.
CAUSES = ["as floats", "which DuckDB gives in UTC"]


def rows_of(labels, scores, cohorts, times):
    """February's scores are all high, so a row in the wrong month changes the findings."""
    random = np.random.default_rng(0)
    y, s, g, t = (random.integers(len(one), size=400) for one in (labels, scores, cohorts, times))
    places = {"y": y, "s": s * (t == 0), "g": g, "t": t}
    columns = zip(places, (labels, scores, cohorts, times), strict=True)
    return {name: [values[at] for at in places[name]] for name, values in columns}


def counts(table):
    return pl.DataFrame(table).select("n", "n_missing", "tp", "fp", "fn", "tn").rows()


def figures(text):
    return [float(one) for one in re.findall(r"\d+(?:\.\d+)?", text)]


@pytest.mark.further
@settings(max_examples=12, phases=[Phase.generate])
@given(
    label=st.sampled_from(LABELS),
    columns=st.tuples(*map(st.sampled_from, (SCORES, COHORTS, TIMES))),
    form=st.sampled_from(["csv", "parquet"]),
)
def test_every_way_in_agrees(cli, label, columns, form):
    labels, positive = label
    rows = rows_of(labels, *columns)
    frame = pl.DataFrame(rows)
    getattr(frame, f"write_{form}")(f"rows.{form}")
    options = {"label": "y", "score": "s", "threshold": 0.5, "by": "g", "time": "t"}
    options |= {} if positive is None else {"positive": positive}
    report, of_pandas = (bm.report(one, **options) for one in (frame, pd.DataFrame(rows)))
    is_positive = [str(y).strip().lower() == str(labels[0]).lower() for y in rows["y"]]
    caught = [y and s is not None and s >= 0.5 for y, s in zip(is_positive, rows["s"], strict=True)]
    assert (report.table["tp"][0], report.table.height) == (sum(caught), 3)
    assert "February 2026" in str(report)
    assert (counts(of_pandas.table), str(of_pandas)) == (counts(report.table), str(report))

    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    gate = f"{flags} --require 'tpr>=0.6' --all --format json"
    from_file, query = cli(f"check rows.{form} {gate}"), shlex.quote(f"FROM 'rows.{form}'")
    said = cli(f"report rows.{form} {flags}").out
    assert figures(said) == figures(str(report))
    assert json.loads(from_file.out)[0]["value"] == pytest.approx(report.table["tpr"][0])
    from_query = cli(f"check --query {query} {gate}")
    if from_query.status == 1:
        assert any(cause in from_query.err for cause in CAUSES), from_query.err
    else:
        assert (from_query.status, from_query.out) == (from_file.status, from_file.out)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "times",
    [
        [datetime(2026, 1, 31, 23, tzinfo=_INDIA), datetime(2026, 2, 1, 1, tzinfo=_INDIA)],
        [datetime(2026, 1, 31, 23, tzinfo=_NEW_YORK), datetime(2026, 2, 1, 1, tzinfo=_INDIA)],
        TIMES[3],
    ],
)
def test_a_time_of_pandas_counts_on_the_date_that_it_shows(times, order):
    frame = pd.DataFrame({"p": [0, 1] * 100, "t": times * 100})[::order]
    (finding,) = bm.report(frame, pred="p", time="t").findings.to_dicts()
    assert ("February 2026" in finding["text"], finding["value"]) == (True, 1)


def test_a_report_takes_negative_and_missing_labels():
    data = pl.DataFrame({"y": ["fraud", "legit", "pending"], "p": True})
    options = {"label": "y", "pred": "p", "positive": "fraud"}
    with pytest.raises(ValueError, match="Pass each to negative= or missing="):
        bm.report(data, **options)
    cures = [{"missing": "pending"}, {"negative": ["legit", "pending"]}]
    assert [bm.report(data, **options, **cure).table["fp"][0] for cure in cures] == [1, 2]
