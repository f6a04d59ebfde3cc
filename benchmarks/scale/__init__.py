"""Memory and time of any method on stores of any size. Run `python -m benchmarks.scale --help`."""
