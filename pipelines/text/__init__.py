"""Normalising, identifying and windowing text."""
