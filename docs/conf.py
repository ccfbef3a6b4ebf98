"""Sphinx's settings. The pages are plain Markdown, and read as well in the repository."""

from importlib.metadata import version as installed_version

project = html_title = "toolcrib"
release = installed_version("toolcrib")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3

default_role = "code"  # docstrings put code between single backticks
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_preserve_defaults = True
napoleon_use_ivar = True
