"""The public results: counts, and the tables that come from them."""
