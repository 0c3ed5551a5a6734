"""Serves a process's metrics and probes, and from beat the whole system's state."""
