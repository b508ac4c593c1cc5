"""Draws the docs' pictures from the synthetic example file. Needs the test extra and Chromium."""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from playwright.sync_api import sync_playwright

import binmetrics as bm
from binmetrics import plot

here = Path(__file__).parent
df = pl.read_csv(here / "transactions.csv")
curves = plot.roc(bm.roc_curve(df, "label", "score", by="region"))
gaps = plot.disparities(bm.disparities(df, "label", "score", threshold=0.5, by=["age", "region"]))
both = curves.properties(width=216, height=216) | gaps.properties(width=300)
plot.save(both.resolve_scale(color="independent"), here.parent / "docs" / "charts.png")

# A page's picture is the `chart` that its own examples make.
pictures = {"../README.md": "roc", "choosing.md": "choosing", "fairness.md": "alternatives"}
for guide, picture in pictures.items():
    docs, names = here.resolve().parent / "docs", {"pl": pl, "bm": bm, "df": df}
    examples = re.findall(r"(?s)```python\n(.*?)```", (docs / guide).read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(docs.parent / "examples", "examples")
        exec("".join(examples), names)
    plot.save(names["chart"], docs / f"{picture}.png")

options = (
    "--label label --score score --threshold 0.5 --by age --cluster customer --flag-is adverse"
)
with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    page = Path(scratch, "audit.html")
    command = [sys.executable, "-m", "binmetrics", "report", here / "transactions.csv"]
    subprocess.run([*command, *options.split(), "--html", page], check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1040, "height": 100})
    tab.goto(page.as_uri())
    # The finding, and the first row of the charts behind it.
    kept = "h1, .answer, .finding, .figures:has(.bars)"
    hidden = f"body > :not({kept}), .bars:nth-child(n + 4)"
    tab.add_style_tag(content=f"{hidden} {{ display: none }} h2 {{ margin-top: 0 }}")
    tab.screenshot(path=here.parent / "docs" / "page.png", full_page=True)
