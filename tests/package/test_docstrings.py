"""What an editor shows of each public function."""

import inspect

import jedi
import pytest
from pages import failed_examples

import binmetrics as bm
from binmetrics import plot

FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (bm, plot)
    for name in module.__all__
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs(name):
    assert not failed_examples(FUNCTIONS[name])


@pytest.mark.every_case
@pytest.mark.parametrize("name", FUNCTIONS)
def test_arguments_and_nulls_are_explained(name):
    function = FUNCTIONS[name]
    text = " ".join(function.__doc__.split())
    if "Its arguments are those of `confusion_counts`" in text:
        assert inspect.signature(function) == inspect.signature(bm.confusion_counts)
    else:
        assert all(f" {argument}: " in text for argument in inspect.signature(function).parameters)
    if function.__name__ not in ("install", "sql_script", "save", "confusion_matrix"):
        assert "null" in text.lower()


@pytest.mark.parametrize("name", bm.__all__)
@pytest.mark.thorough
def test_static_tools_see_the_docstring_and_the_arguments(name):
    code = f"import binmetrics as bm\nbm.{name}"
    (shown,) = jedi.Script(code, environment=jedi.InterpreterEnvironment()).help()
    function = getattr(bm, name)
    assert shown.docstring(raw=True) == inspect.getdoc(function)
    (signature,) = shown.get_signatures()
    assert [one.name for one in signature.params] == list(inspect.signature(function).parameters)
