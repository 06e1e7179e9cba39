"""What is saved or pickled, in today's format and in the earlier ones."""
