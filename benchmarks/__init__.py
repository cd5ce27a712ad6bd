"""Benchmarks. README.md in this directory gives the commands."""
