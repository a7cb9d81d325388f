"""Every measured figure in docs/ comes from one of these. Run them with `python -m benchmarks [NAME...]`."""
