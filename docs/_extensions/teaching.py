"""What the tutorials add to sphinx-gallery: listings, folded solutions and clean notebooks."""

import json
from pathlib import Path

from docutils import nodes
from docutils.parsers.rst import directives
from listings import REPOSITORY, listing
from notebooks import notebook
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from sphinx.util.docutils import SphinxDirective


class Listing(SphinxDirective):
    """``.. listing:: tinynet.mul``. The lines that hold any line of ``:mark:`` stand out."""

    required_arguments, final_argument_whitespace = 1, True
    option_spec = {"mark": directives.unchanged}

    def run(self):
        language, path, code = listing(self.arguments[0])
        self.env.note_dependency(REPOSITORY / path)
        marked = []
        for mark in self.options.get("mark", "").splitlines():
            if mark not in code:
                raise self.error(f"{self.arguments[0]} no longer has {mark!r}")
            marked += [n for n, line in enumerate(code.splitlines(), 1) if mark in line]
        # As HTML, since the gallery drops a code block's marks when it adds its links.
        html = highlight(code, get_lexer_by_name(language), HtmlFormatter(hl_lines=marked))
        block = nodes.raw("", html, format="html")
        caption = nodes.caption(path, path)
        return [nodes.container("", caption, block, literal_block=True)]


def fold_solutions(app, doctree):
    """In a section called Solutions, each part that starts with a bold number opens on a click."""
    for section in doctree.findall(nodes.section):
        if section[0].astext() != "Solutions":
            continue
        closing = ""
        for child in section[1:]:
            if isinstance(child, nodes.paragraph) and isinstance(child[0], nodes.strong):
                number = child.pop(0).astext().rstrip(".")
                html = f"{closing}<details><summary>Solution {number}</summary>"
                closing = "</details>"
            elif isinstance(child, nodes.target):  # the downloads follow
                html, closing = closing, ""
            else:
                continue
            section.insert(section.index(child), nodes.raw("", html, format="html"))


def write_notebooks(app):
    """Over sphinx-gallery's, which keep the reST that it does not know."""
    for script in Path(app.srcdir, "tutorials").glob("*.py"):
        path = Path(app.srcdir, "gallery", f"{script.stem}.ipynb")
        text = json.dumps(notebook(script.read_text(encoding="utf-8")), indent=1)
        if path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def remove_old_pages(app):
    """The gallery keeps those of a renamed tutorial, and they would fail the build."""
    for page in Path(app.srcdir, "gallery").glob("[0-9]*.rst"):
        if not Path(app.srcdir, "tutorials", f"{page.stem}.py").exists():
            page.unlink()


def setup(app):
    app.connect("builder-inited", remove_old_pages)
    app.add_directive("listing", Listing)
    app.connect("doctree-read", fold_solutions)
    app.connect("builder-inited", write_notebooks, priority=600)  # after the gallery's 500
