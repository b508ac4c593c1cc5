"""Where the docs are, and how to run their examples."""

import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sql|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# This matches the arguments of a command that ends a block, and its output if the page shows it.
COMMAND = re.compile(r"binmetrics ((?:report|check) .*)\n```\n(?:```console\n([^`]*)```)?")


def failed_examples(function, **names):
    """Run the examples in a docstring, which must have some, and count those that fail."""
    test = doctest.DocTestParser().get_doctest(function.__doc__, names, function.__name__, None, 0)
    assert test.examples
    return doctest.DocTestRunner().run(test).failed
