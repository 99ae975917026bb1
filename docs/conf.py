"""Sphinx settings for the manual."""

import os
import shutil
import sys
from pathlib import Path

import tinynet

if not shutil.which("dot"):
    print(
        "The manual draws graphs with Graphviz, but its `dot` program is not on the PATH.\n"
        "Install it (apt install graphviz, or brew install graphviz) and build again.",
        file=sys.stderr,
        flush=True,
    )
    os._exit(1)  # Sphinx would bury any exception in a crash report

sys.path.append(str(Path(__file__).parent / "_extensions"))

project, release = "tinynet", tinynet.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.graphviz",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_gallery.gen_gallery",
    "mathml",
    "op_list",
    "teaching",
]
exclude_patterns = ["_build", "tutorials"]

html_theme, html_title = "furo", f"tinynet {release}"
html_static_path, html_css_files = ["_static"], ["manual.css"]
html_math_renderer = "mathml"
html_show_copyright = False
graphviz_output_format = "svg"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

doctest_global_setup = """
import os, tempfile
import numpy as np
import tinynet as tn
from tinynet import dispatch, functional as F, layers as nn, optim
tn.manual_seed(0)
_home, _scratch = os.getcwd(), tempfile.TemporaryDirectory()
os.chdir(_scratch.name)
"""
doctest_global_cleanup = "os.chdir(_home); _scratch.cleanup()"

sphinx_gallery_conf = {
    "examples_dirs": "tutorials",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "remove_config_comments": True,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
}
