"""Paints synthetic defects on good frames for training (VQGNet section 3.2)."""
