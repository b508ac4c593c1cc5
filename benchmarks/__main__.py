"""Checks that answers agree and prints Markdown tables: seconds (peak gigabytes), and ratios."""

import argparse
from importlib.metadata import version

from benchmarks import (
    adjusted,
    costs,
    coverage,
    models,
    monitoring,
    peers,
    release,
    reports,
    resampling,
    slices,
    thresholds,
    units,
    verdicts,
)
from binmetrics._inference import tuned

SUITES = {
    "peers": peers.run,
    "costs": costs.run,
    "bootstrap": resampling.run,
    "release": release.run,
    "coverage": coverage.run,
    "units": units.simulate,
    "findings": slices.simulate,
    "verdicts": verdicts.simulate,
    "adjusted": adjusted.simulate,
    "models": models.simulate,
    "thresholds": thresholds.simulate,
    "alarms": monitoring.simulate,
    "reports": reports.simulate,
}
# Each tuned number, under the suite that supports it.
TUNED = {
    "coverage": ["MOST_DOUBT", "MORE_HEAVY_ROWS", "FEW_CLUSTERS", "RATIO_DOUBT"],
    "verdicts": ["FEW_EVENTS"],
    "units": ["HANDFUL"],
    "alarms": ["DRIFT_DOUBT", "FEWEST_TIED"],
    "findings": ["MISSED_ROWS"],
    "models": ["FEWEST_WITHOUT_ERROR"],
    "thresholds": ["CHANCES_PER_LOG"],
}
PACKAGES = [
    "polars",
    "duckdb",
    "scikit-learn",
    "polarbearings",
    "polars-ds",
    "rapidstats",
    "fairlearn",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    suites = parser.parse_args().only
    print(", ".join(f"{package} {version(package)}" for package in PACKAGES))
    for suite in suites:
        for name in TUNED.get(suite, []):
            print(f"\n{name} = {getattr(tuned, name)}")
        SUITES[suite]()
