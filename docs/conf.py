"""Sphinx settings for the manual."""

import tinynet

project, release = "tinynet", tinynet.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.doctest"]
exclude_patterns = ["_build"]
html_theme = "furo"
