"""Many short strings without a Python object for each: stored, numbered and sorted."""
