"""The files of a BiLSTM bundle, and the classes that its network's outputs stand for."""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from schemas.taxonomy import Taxonomy

VECTORS = "vectors.safetensors"
NETWORK = "network.safetensors"
CLUSTERS = "clusters.json"  # a list of the taxonomy's node numbers for each cluster


class Classes:
    """A class is a label path as the corpus gives it, at whatever depth it ends."""

    def __init__(self, clusters: list[list[int]], taxonomy: Taxonomy) -> None:
        self.clusters = clusters  # each one's classes, as numbers of taxonomy nodes
        self.paths = [taxonomy.nodes[node].path for cluster in clusters for node in cluster]
        self.sizes = [len(cluster) for cluster in clusters]
        self.spans = [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]
        self.taxonomy = taxonomy

    @cached_property
    def beneath(self) -> Any:
        """Sparse (nodes, classes): 1 where the class is the node or one of its descendants."""
        lineages = [self.taxonomy.implied([path]) for path in self.paths]
        nodes = np.concatenate(lineages)
        classes = np.repeat(np.arange(len(lineages)), [len(lineage) for lineage in lineages])
        shape = (len(self.taxonomy.nodes), len(self.paths))
        return sparse.csr_array((np.ones(len(nodes), np.float32), (nodes, classes)), shape)

    def of_nodes(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        """(n, classes) to (n, nodes)."""
        return np.asarray(self.beneath @ probabilities.T).T
