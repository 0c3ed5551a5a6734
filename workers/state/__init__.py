"""What is remembered: work in flight in Redis, all that lasts in the store."""
