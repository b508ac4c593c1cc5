"""Reading back the page that a test's command wrote."""

from pathlib import Path

from bs4 import BeautifulSoup


def page():
    return BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")
