"""Who gets which results, and their way to the subscribers."""
