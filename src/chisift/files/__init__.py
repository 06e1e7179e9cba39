"""Files: users' data read and written, and what chisift itself saves."""
