"""What would change if another model, or another version, served."""
