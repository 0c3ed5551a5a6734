"""The path of a chunk: prepare, infer, publish."""
