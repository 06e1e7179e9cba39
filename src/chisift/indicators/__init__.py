"""A whole table as one sparse matrix: its levels, thresholds, segments and terms."""
