"""Checks that answers agree and prints Markdown tables: seconds (peak gigabytes), and ratios."""

import argparse
from importlib.metadata import version

from benchmarks import (
    adjusted,
    aggregates,
    calls,
    clusters,
    command,
    costs,
    coverage,
    models,
    monitoring,
    peers,
    reports,
    resampling,
    scale,
    slices,
    thresholds,
    units,
    verdicts,
)

SUITES = {
    "peers": peers.run,
    "costs": costs.run,
    "aggregates": aggregates.run,
    "calls": calls.run,
    "clusters": clusters.run,
    "bootstrap": resampling.run,
    "slices": slices.run,
    "monitoring": monitoring.run,
    "command": command.run,
    "scale": scale.run,
    "coverage": coverage.run,
    "units": units.simulate,
    "findings": slices.simulate,
    "gate": verdicts.run,
    "verdicts": verdicts.simulate,
    "adjusted": adjusted.simulate,
    "leaderboard": models.run,
    "models": models.simulate,
    "thresholds": thresholds.simulate,
    "alarms": monitoring.simulate,
    "reports": reports.simulate,
}
PACKAGES = [
    "polars",
    "duckdb",
    "scikit-learn",
    "polarbearings",
    "polars-ds",
    "rapidstats",
    "fairlearn",
    "pysubgroup",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    suites = parser.parse_args().only
    print(", ".join(f"{package} {version(package)}" for package in PACKAGES))
    for suite in suites:
        SUITES[suite]()
