"""Ways to run a trained encoder: a tuned one for each device, and the plain transformers model."""
