"""Builds the bank of good patches."""
