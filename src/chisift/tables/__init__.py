"""The table of counts that every engine fills and every measure reads."""
