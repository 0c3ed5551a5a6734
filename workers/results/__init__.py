"""Results in the store, and their way to the subscribers."""
