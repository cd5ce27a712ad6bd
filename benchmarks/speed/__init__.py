"""Speed benchmarks. Run `python -m benchmarks.speed --help`."""
