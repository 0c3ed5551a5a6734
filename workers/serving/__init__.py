"""The registry of models, those that a process has loaded, and which documents each gets."""
