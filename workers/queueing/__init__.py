"""Work in flight: the ledger in Redis, and the broker that carries its tasks."""
