"""What a column is, and what its cells mean, whatever it came from.

A table is never typed as it is read, since a late row could change the answer. Each column's
distinct values are counted as they come (`encoding`, `values`), and its type is decided from those
once all the rows are in (`types`). So a file, a frame, an array and any split of them agree.
"""
