"""Reading back the page that a test's command wrote."""

from itertools import takewhile
from pathlib import Path

from bs4 import BeautifulSoup


def page():
    return BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")


def prose(text):
    """On one line, as a terminal wraps its sentences."""
    return " ".join(text.split())


def cells(table):
    return [[cell.get_text("|") for cell in row.select("th, td")] for row in table.select("tr")]


def under(heading):
    """The page from a heading to the next."""
    start = page().find("h2", string=heading)
    parts = takewhile(lambda part: part.name != "h2", start.find_next_siblings())
    return BeautifulSoup("".join(map(str, parts)), "html.parser")


def headlines():
    return [prose(headline.get_text()) for headline in page().select(".finding h3")]


def _scale(places, labels):
    """From a place on an axis to the value that a reader takes it for."""
    first, *_, last = (
        float(label.text.removesuffix("%")) / (100 if "%" in label.text else 1) for label in labels
    )
    return lambda place: first + (last - first) * (place - places[0]) / (places[-1] - places[0])


def bars(section, title):
    """By name: the printed figure, then the dot and any bar's ends, as read off the axis."""
    figure = section.find("h3", string=title).parent

    def place(mark, name):
        return float(mark[name].removesuffix("%"))

    labels = figure.select(".axis text")
    value = _scale([place(label, "x") for label in labels], labels)
    found = {}
    for bar in figure.select(".bar"):
        track = bar.find_next_sibling("svg")
        places = [place(dot, "cx") for dot in track.select("circle")]
        places += [
            place(one, end) for one in track.select("line:not([class])") for end in ("x1", "x2")
        ]
        found[bar.span.text] = (bar.b.text, *map(value, places))
    for guide in figure.select(".guide")[:1]:
        found["guide"] = value(place(guide, "x1"))
    return found


def lines(section, title, has_dates=False):
    """The title of the x axis, and each line's points as read off the axes, by colour."""
    plot = section.find("svg", attrs={"aria-label": title})
    across, up = plot.select("text.x:not(.title)"), plot.select("text.y")
    x = float if has_dates else _scale([float(label["x"]) for label in across], across)
    y = _scale([-float(label["y"]) for label in up], up)
    points = {
        line["class"][1]: [
            (x(float(a)), y(float(b)))
            for a, b in (point.split(",") for point in line.polyline["points"].split())
        ]
        for line in plot.select("g.line")
    }
    return plot.select_one("text.x.title").text, points
