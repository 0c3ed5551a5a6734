"""Model-labelled Greek acts, for the tests and the benchmark of `greek-topics`. Each is a row and the
chapters that are accepted for it.
"""

import numpy as np

from lexstream.pipelines.corpora.row_files import read_lines
from lexstream.pipelines.training.greek_topics import code_tree, labelled_acts, read_labels
from lexstream.schemas.corpus import CorpusRow
from tests.support.environment import shared


def held_out_acts():
    acts = [act for _, act in read_lines(shared("data/corpora/greek_acts.jsonl.gz"))]
    return [(CorpusRow(**act), [*map(tuple, act["labels"] + act["also_accepted"])]) for act in acts]


def validation_acts():
    tree, labels = code_tree(shared("data")), read_labels()
    paths = {node.id: node.path for node in tree.nodes}
    rows = [row for row in labelled_acts(shared("data"), tree) if row.split == "validation"]
    return [(row, [*row.labels, *map(paths.get, labels[row.id]["also_accepted"].split())]) for row in rows]


def accepted_shares(classifier, acts):
    """In percent, for the first volume and the first chapter."""
    scores, taxonomy, shares = classifier.rank([row for row, _ in acts]), classifier.taxonomy, []
    for depth, level in enumerate(taxonomy.levels[:2], 1):
        firsts = [taxonomy.nodes[level.start + best].path for best in scores[:, level].argmax(axis=1)]
        accepted = [{path[:depth] for path in paths} for _, paths in acts]
        shares.append(100 * np.mean([first in own for first, own in zip(firsts, accepted, strict=True)]))
    return shares
