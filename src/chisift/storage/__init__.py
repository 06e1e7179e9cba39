"""Saved counts and selectors. docs/scale.md describes the format."""
