"""The page in Chromium: on a screen, on a phone and on paper."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from reports import page
from samples import synthetic

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="The page's test needs Chromium on PATH.")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
OPTIONS = (
    "--label y --score s --threshold 0.5 --by g --by cohort --search w --challenger s2 --time day"
)
# Of each piece of text: how far it reaches to either side, and its size as drawn.
TEXTS = """() => [...document.querySelectorAll("body *:not(thead, thead *)")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => {
        const box = e.getBoundingClientRect(), matrix = e.getScreenCTM?.() ?? {a: 1, b: 0};
        const size = parseFloat(getComputedStyle(e).fontSize) * Math.hypot(matrix.a, matrix.b);
        return [box.left, box.right, size];
    })"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def tab(browser, report):
    """Every section, long names, and a dozen findings."""
    names = [f"{'Unbroken' * 8} name {k}" for k in range(12)]
    data = synthetic(6000, segments=["reference"] * 3 + names).with_columns(
        s=pl.when(g="reference").then(pl.col("s") / 2).otherwise("s"),
        day=pl.date(2026, pl.row_index() % 6 + 1, 1),
    )
    report(data, f"{OPTIONS} --html page.html")
    assert len(page().select(".finding")) >= 12
    tab, requests = browser.new_page(), []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(Path("page.html").resolve().as_uri())
    assert (requests, page().select("script, link, [src], [href]")) == ([tab.url], [])
    return tab


@pytest.mark.thorough
def test_all_text_is_in_view_and_readable(tab):
    for width in (390, 780, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        lefts, rights, sizes = zip(*tab.evaluate(TEXTS), strict=True)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert 0 <= min(lefts) < max(rights) <= width
        assert min(sizes) >= 11.5, width


@pytest.mark.thorough
def test_everything_is_on_paper(tab):
    """A4 is narrower than Letter."""
    tab.pdf(path="page.pdf", format="A4", margin=dict.fromkeys(["left", "right"], "1cm"))
    printed = "".join(
        "".join(sheet.extract_text().split()) for sheet in PdfReader("page.pdf").pages
    )
    for part in page().select("td, .finding h3, .finding li, .legend li"):
        assert "".join(part.text.split()).replace("fl", "ﬂ") in printed.replace("fl", "ﬂ")
