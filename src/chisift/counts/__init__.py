"""`Counts`, and the results that come from it."""
