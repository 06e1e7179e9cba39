"""The features that mark each class, with their counts and effect sizes."""
