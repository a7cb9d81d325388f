"""The anomaly generator of VQGNet section 3.2, which paints defects on good frames for training."""
