"""Where the docs are, and how to run their examples."""

import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sql|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def failed_examples(function, **names):
    """How many of a docstring's examples give another output. It must have one."""
    test = doctest.DocTestParser().get_doctest(function.__doc__, names, function.__name__, None, 0)
    assert test.examples
    return doctest.DocTestRunner().run(test).failed
