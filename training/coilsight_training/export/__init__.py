"""Turns trained networks into the graphs that a recipe holds."""
