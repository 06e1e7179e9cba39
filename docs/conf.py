"""The site that `make docs` builds: the Markdown pages, and a reference from the docstrings."""

import chisift

project, release = "chisift", chisift.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
# The source folder is the repository, so that the pages' relative links are checked as they stand.
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "examples/README.md"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    # These are scikit-learn's own, and link into its manual.
    "exclude-members": "get_metadata_routing, set_output, set_fit_request, set_partial_fit_request",
}
napoleon_google_docstring = False
napoleon_use_ivar = True
html_theme = "furo"
