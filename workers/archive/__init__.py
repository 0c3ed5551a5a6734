"""What the store holds of each document: its current results, or why it has none."""
