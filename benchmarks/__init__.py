"""Measurements of speed, memory and quality. Each suite rewrites its table in the docs."""
