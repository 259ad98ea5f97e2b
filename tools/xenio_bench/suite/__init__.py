"""What `make bench` runs and reports. docs/benchmark.md gives the method."""
