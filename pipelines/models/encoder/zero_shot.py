"""Labels that no training document has. Their names are all that the model learns of them."""

from pipelines.models.base import TrainingJob
from pipelines.models.encoder.recipe import EncoderRecipe
from pipelines.training.codes import build_taxonomy
from schemas.taxonomy import Taxonomy


def with_unseen_labels(job: TrainingJob[EncoderRecipe]) -> Taxonomy:
    """Adds those of the validation rows and of the recipe's taxonomy file, down to the trained depth."""
    known = build_taxonomy(job.recipe, job.train + job.validation).nodes
    paths = {node.id: node.path for node in known}
    listed = job.recipe.taxonomy if isinstance(job.recipe.taxonomy, list) else []
    # A corpus may spell a label otherwise than the file does, so a label is known by its code.
    spelt = {node.path: paths[node.id] for node in listed if node.id in paths}
    coded_names = known[0].path[-1].startswith(f"{known[0].id} ")
    for node in sorted(listed, key=lambda node: len(node.path)):
        parent = spelt.get(node.path[:-1], node.path[:-1])
        name = f"{node.id} {node.path[-1]}" if coded_names else node.path[-1]
        paths[node.id] = spelt.setdefault(node.path, (*parent, name))
    depth = len(job.taxonomy.levels)
    return Taxonomy.from_paths(
        (path[:depth] for path in paths.values()), {path: code for code, path in paths.items()}
    )
