"""From a document to its labels, in the three steps that the workers run apart."""
