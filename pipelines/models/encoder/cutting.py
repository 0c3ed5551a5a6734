"""Writes a copy of a pretrained encoder that has only the vocabulary of one corpus."""

import json
from collections.abc import Sequence
from pathlib import Path

from torch import nn

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.pretrained import load_encoder, save_in_half_precision, save_tokenizer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.vocabulary import renumbered, tokens_needed

# Has transformers take tokenizer.json as it is, whatever the encoder's type.
TOKENIZER_CONFIG = {"tokenizer_class": "PreTrainedTokenizerFast"}


def cut(recipe: EncoderRecipe, texts: Sequence[str], folder: Path) -> None:
    """Cuts the recipe's `encoder` to the texts, as the recipe cleans them. A recipe can then name `folder`.

    Cutting that copy again, to the same texts or to some of them, gives what cutting the original would.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise RecipeError(f"Cannot write the cut encoder to {folder}: it is not empty.")
    save_tokenizer(recipe, folder)
    preparer = EncoderPreparer(folder, recipe)
    needed = tokens_needed(preparer, texts)
    encoder = load_encoder(recipe)
    settings = encoder.config.to_dict().items()
    named = {key: value for key, value in settings if key.endswith("_token_id") and isinstance(value, int)}
    leading = range(named.get("pad_token_id", 0))  # RoBERTa counts positions from the padding token's number
    kept = sorted(needed.union(leading, named.values()))
    numbers = {old: new for new, old in enumerate(kept)}

    renumbered(preparer.tokenizer, numbers).save(str(folder / TOKENIZER), pretty=False)
    (folder / "tokenizer_config.json").write_text(json.dumps(TOKENIZER_CONFIG), encoding="utf-8")
    embeddings = encoder.get_input_embeddings()
    embeddings.weight = nn.Parameter(embeddings.get_parameter("weight")[kept])
    encoder.config.update({"vocab_size": len(kept)} | {key: numbers[old] for key, old in named.items()})
    save_in_half_precision(encoder, folder)
