"""Which act a document is, what it does to other acts, and how its versions differ."""
