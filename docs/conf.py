"""Build the manual as a site: `sphinx-build -W docs build/manual`."""

import autopipe

project = "autopipe"
release = autopipe.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3  # the same links work in the repository and on the site

smartquotes = False  # quoted values must survive being copied
default_role = "code"  # the docstrings put code in single backticks
autodoc_typehints = "none"  # and give the types in words
_SCIKIT_LEARN_PLUMBING = ["get_metadata_routing", "set_output", "set_fit_request", "set_score_request"]
autodoc_default_options = {"exclude-members": ", ".join(_SCIKIT_LEARN_PLUMBING)}
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"autopipe {release}"
html_show_copyright = False
