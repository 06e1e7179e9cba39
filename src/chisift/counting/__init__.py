"""One pass over a matrix or a table of categories."""
