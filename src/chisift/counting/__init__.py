"""From matrices and tables of categories to the table of counts, and adding such tables."""
