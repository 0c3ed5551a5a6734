"""The API, one module for each kind of thing. Each route names the least role that may call it."""
