"""Everything that crosses a boundary: results, documents, corpus rows, taxonomies, manifests."""
