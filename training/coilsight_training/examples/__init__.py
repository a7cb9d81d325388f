"""Frames that people have labelled."""
