"""Read what a chart draws."""

import xml.etree.ElementTree as xml

from binmetrics import plot


def layer_of(chart, mark):
    """A layer that draws data, as Vega-Lite gets it, and its rows."""
    spec = chart.to_dict()
    body = spec.get("spec", spec)
    (layer,) = (one for one in body["layer"] if one["mark"]["type"] == mark and "data" not in one)
    return layer, spec["datasets"][spec["data"]["name"]]


def drawn(chart, mark, *channels):
    """The values that each mark gets on these channels."""
    layer, rows = layer_of(chart, mark)
    return [tuple(row[layer["encoding"][channel]["field"]] for channel in channels) for row in rows]


def titles(chart, mark):
    encoding = layer_of(chart, mark)[0]["encoding"]
    return encoding["x"]["title"], encoding["y"]["title"]


def guides(chart):
    layers = chart.to_dict()["layer"]
    return [
        {channel: end["datum"] for channel, end in one["encoding"].items()}
        for one in layers
        if "datum" in next(iter(one["encoding"].values()))
    ]


def texts_in(chart, folder):
    """Every text of the rendered picture, in order."""
    plot.save(chart, folder / "chart.svg")
    return [element.text for element in xml.parse(folder / "chart.svg").iterfind(".//{*}text")]


def words_in(chart, folder):
    return set(texts_in(chart, folder))
