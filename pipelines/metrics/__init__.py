"""Figures that compare scores with true labels, for training and evaluation alike."""
