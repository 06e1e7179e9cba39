"""From matrices, tables and texts to the table of counts, and adding such tables."""
