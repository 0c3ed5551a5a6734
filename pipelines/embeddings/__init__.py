"""Word vectors: learnt with fastText or read from a user's file, for one language or several."""
