"""What every protocol shares: admission, batching, the pipeline and the recipes being served."""
