"""Measures a recipe on a labelled data set, through the same `Inspector` that serves it."""
