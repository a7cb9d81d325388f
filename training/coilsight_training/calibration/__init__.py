"""Sets thresholds from the scores of good frames."""
