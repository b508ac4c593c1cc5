"""Speed, memory and interval coverage, on synthetic data. Run `python -m benchmarks --help`."""
