"""The files of a bundle, whose format version is the manifest's."""

VECTORS = "vectors.safetensors"
NETWORK = "network.safetensors"
CLUSTERS = "clusters.json"  # a list of the taxonomy's node numbers for each cluster
