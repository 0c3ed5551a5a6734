"""Tests, and the servers and helpers that benchmarks share with them."""
