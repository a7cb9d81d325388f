"""Simulated galvanized strip, for demos and tests. It shares no code with the anomaly generator."""
