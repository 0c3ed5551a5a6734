"""Listing and searching the current results, and searching a model's labels."""
