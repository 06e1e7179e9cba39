"""From a table of counts to scores, p-values and lists."""
