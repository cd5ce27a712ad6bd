"""Cross-validated comparison of policies and baselines."""
