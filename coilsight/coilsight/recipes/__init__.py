"""The folder that `fit` writes, and everything that it records."""
