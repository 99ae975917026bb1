"""A tutorial as a Jupyter notebook, with its reST turned into Markdown."""

import re
from pathlib import Path

from listings import listing

DOCS = Path(__file__).parents[1]
BODY = r"(.*(?:\n   .*)*)"  # of a directive


def title_of(page):
    page = page.lstrip("/")
    is_tutorial = page.startswith("gallery/")
    path = DOCS / (page.replace("gallery", "tutorials") + (".py" if is_tutorial else ".rst"))
    return re.search(r"^(.+)\n===", path.read_text(encoding="utf-8"), re.MULTILINE)[1]


def fenced(match):
    name, *marks = (line.strip().removeprefix(":mark: ") for line in match[1].splitlines())
    language, path, code = listing(name)
    for mark in marks:
        code = re.sub(rf"{re.escape(mark)}.*", r"\g<0>  # <--", code)
    return f"`{path}`:\n\n```{language}\n{code}\n```"


REWRITES = {
    r"^(.+)\n===+$": r"# \1",
    r"^(.+)\n---+$": r"## \1",
    r"``(.+?)``": r"`\1`",
    r":math:`([^`]+)`": r"$\1$",
    rf"^\.\. math:: {BODY}": "$$\n\\1\n$$",
    r":doc:`([^`<]+?)\s<[^`]+>`": r"\1",
    r":doc:`([^`]+)`": lambda match: f"The manual's page *{title_of(match[1])}*",
    r":(?:attr|class|func|meth):`(?:~[\w.]*\.)?([\w.]+)`": r"`\1`",
    rf"^\.\. listing:: {BODY}": fenced,  # last, since its code is not reST
}


def markdown(text):
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def cells(script):
    """The docstring, and then each ``# %%`` block's opening comments and its code."""
    _, introduction, rest = script.split('"""', 2)
    yield "markdown", markdown(introduction)
    rest = re.sub(r"^# sphinx_gallery_.*\n", "", rest, flags=re.MULTILINE)
    for block in rest.split("# %%\n"):
        comments = re.match(r"(#.*\n)*", block)[0]
        yield "markdown", markdown(re.sub(r"^# ?", "", comments, flags=re.MULTILINE))
        yield "code", block.removeprefix(comments)


def notebook(script):
    not_run = {"execution_count": None, "outputs": []}
    return {
        "cells": [
            {"cell_type": kind, "metadata": {}, "source": text.strip()}
            | (not_run if kind == "code" else {})
            for kind, text in cells(script)
            if text.strip()
        ],
        "metadata": {
            "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}
        },
        "nbformat": 4,
        "nbformat_minor": 4,
    }
