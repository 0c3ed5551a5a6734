"""The files of a BiLSTM bundle, and the classes that its network's outputs stand for."""

from itertools import accumulate, pairwise

import numpy as np

from lexstream.pipelines.models.base import Floats
from lexstream.schemas.taxonomy import Taxonomy

VECTORS = "vectors.safetensors"
NETWORK = "network.safetensors"
GRAPH_SUFFIX = ".onnx"  # after a classifier's name: the same weights, ready for ONNX Runtime
CLUSTERS = "clusters.json"  # a list of the taxonomy's node numbers for each cluster
ROOT = "root"  # its name among the network's weights


def specialist(cluster: int) -> str:
    """Its name among the network's weights."""
    return f"specialists.{cluster}"


class Classes:
    """What the network chooses among: label paths as the corpus gives them, at whatever depth they end."""

    def __init__(self, clusters: list[list[int]], taxonomy: Taxonomy) -> None:
        self.clusters = clusters  # each one's classes, as numbers of taxonomy nodes
        self.nodes = [node for cluster in clusters for node in cluster]
        self.paths = [taxonomy.nodes[node].path for node in self.nodes]
        self.sizes = [len(cluster) for cluster in clusters]
        self.spans = [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]
        self.taxonomy = taxonomy
        # Each pair is a node, and a class that is that node or lies under it.
        pairs = sorted((node, n) for n, path in enumerate(self.paths) for node in taxonomy.implied([path]))
        self._pair_nodes, self._pair_classes = np.transpose(pairs)
        self._with_classes, self._first_pairs = np.unique(self._pair_nodes, return_index=True)

    def beneath(self, node: int) -> Floats:
        """(classes,): 1 where the class is the node or one of its descendants."""
        found = np.zeros(len(self.paths), np.float32)
        found[self._pair_classes[self._pair_nodes == node]] = 1
        return found

    def of_nodes(self, probabilities: Floats) -> Floats:
        """(n, classes) to (n, nodes)."""
        by_pair = probabilities[:, self._pair_classes]
        sums = np.zeros((len(probabilities), len(self.taxonomy.nodes)), np.float32)
        sums[:, self._with_classes] = np.add.reduceat(by_pair, self._first_pairs, axis=1)
        return sums
