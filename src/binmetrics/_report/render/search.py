"""Write the section on where the model fails."""

from binmetrics._core.catalog import CATALOG
from binmetrics._report.findings.audit import Audit, Row
from binmetrics._report.findings.search import could_be_missed, searches
from binmetrics._report.names import shown
from binmetrics._report.render.grid import Cell, Grid, Line
from binmetrics._report.render.section import Finding, Section
from binmetrics._report.render.words import count, percent, points, title, which_model, word_list


def _finding(audit: Audit, metric: str, row: Row) -> Finding:
    event = "flagged" if metric == "fpr" else "not flagged"
    text = (
        f"Where {shown(row['slice'])}, {percent(row['value'])} of {count(row['n'])} "
        f"{CATALOG[metric].noun} were {event}{which_model(audit, 'by')}, "
        f"against {percent(row['rest_value'])} elsewhere."
    )
    columns = ", ".join(condition["column"] for condition in row["conditions"])
    return Finding(text, columns, row["slice"], metric, row["value"], row["low"], row["high"])


def _line(row: Row) -> Line:
    rates = percent(row["value"]), percent(row["rest_value"])
    cells = count(row["n"]), *rates, count(round(row["excess"]))
    return Line(shown(row["slice"]), [], list(map(Cell, cells)))


def search_section(audit: Audit) -> Section:
    findings, sentences, untested, grids = [], [], [], []
    for metric, found in searches(audit).items():
        noun, rows = CATALOG[metric].noun, found.to_dicts()
        size = audit.breakdowns[0].estimate(audit.overall, metric)["n"]
        if rows:
            own = [_finding(audit, metric, row) for row in rows]
            findings += own
            sentences.append(own[0].text)
            headings = ["Out of", "In the slice", "Elsewhere", "Extra errors"]
            grids.append(Grid(CATALOG[metric].title, headings, list(map(_line, rows)), 0))
        elif size <= audit.min_size:
            untested.append(f"There are too few {noun} ({count(size)}) to search among.")
        elif metric not in audit.biased:
            room = could_be_missed(audit, metric)
            missed = "any amount" if room is None else f"about {points(room)}"
            sentences.append(
                f"No slice has a higher {title(metric)} than chance explains. A slice with a tenth "
                f"of these {count(size)} {noun} could be worse by {missed} and not be found."
            )
    features = word_list([audit.names[role] for role in audit.options.features], 50)
    explanation = (
        f"The search covered {features}, alone and in pairs, and lists what chance does not "
        "explain. Extra errors are those beyond what the slice would have at the rate elsewhere. "
        "A slice that was picked as the worst looks worse than it is: confirm it on other rows."
    )
    model = "the model" if audit.options.challenger is None else audit.names[audit.options.output]
    return Section(
        "search",
        f"Where {model} fails",
        findings,
        [one.text for one in findings[:1]],
        sentences,
        untested,
        grids,
        explanation,
    )
