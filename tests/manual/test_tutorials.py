"""The tutorials' form, and their notebooks. `make docs` runs them, solutions and all."""

import ast
import importlib
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
TUTORIALS = {path.stem: path.read_text(encoding="utf-8") for path in DOCS.glob("tutorials/*.py")}
# A role, a directive or its option, a literal, a link, an underline, or a setting of the gallery's.
REST = re.compile(r":\w+:|^\.\. |``|`_|^[-=~]{3,}$|sphinx_gallery", re.MULTILINE)
each_tutorial = pytest.mark.parametrize("name", sorted(TUTORIALS))


@pytest.fixture
def notebooks(monkeypatch):
    monkeypatch.syspath_prepend(DOCS / "_extensions")
    return importlib.import_module("notebooks")


def sources(notebook, kind):
    return "\n\n".join(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == kind)


@each_tutorial
def test_a_notebook_has_all_the_code_and_no_rest(notebooks, name):
    notebook = notebooks.notebook(TUTORIALS[name])
    prose = re.sub(r"```.*?```", "", sources(notebook, "markdown"), flags=re.DOTALL)
    assert REST.findall(prose) == [] and REST.findall(TUTORIALS[name]) != []
    _, *statements = ast.parse(TUTORIALS[name]).body
    assert ast.unparse(ast.parse(sources(notebook, "code"))) == ast.unparse(statements)


def test_rest_becomes_markdown(notebooks):
    text = "Sums\n----\n:func:`~tinynet.sum` of ``x`` is :math:`s`:\n\n.. math:: a\n   + b\n"
    assert notebooks.markdown(text) == "## Sums\n`sum` of `x` is $s$:\n\n$$\na\n   + b\n$$\n"
    listing = notebooks.markdown(".. listing:: tinynet.neg\n   :mark: record")
    assert "```python\n@op(" in listing and ">>>" not in listing
    assert re.search(r'return record\("neg".*  # <--\n```', listing)


@each_tutorial
def test_each_exercise_has_a_solution_that_checks_itself(name):
    _, exercises, solutions = re.split(r"# (?:Exercises|Solutions)\n", TUTORIALS[name])
    _, *solutions = re.split(r"^# \*\*\d\.\*\*", solutions, flags=re.MULTILINE)
    assert len(re.findall(r"^# \d\. ", exercises, re.MULTILINE)) == len(solutions) in (2, 3)
    assert all("assert" in solution.lower() for solution in solutions)


@each_tutorial
def test_no_setting_of_the_gallery_shows_as_prose(name):
    assert not re.search(r"^#.*\n# sphinx_gallery_", TUTORIALS[name], re.MULTILINE)
