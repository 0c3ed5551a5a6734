"""Evaluates a bundle on a corpus, and reports the figures."""
