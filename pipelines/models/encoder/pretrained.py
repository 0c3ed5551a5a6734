"""Loads a pretrained encoder, by hub name or from a folder, and cuts its vocabulary to a corpus's.

Unigram takes the likeliest pieces and WordPiece the longest. So a text is cut as before if its pieces stay.
"""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes.plain import silence_transformers

silence_transformers()
# Of an encoder that has only PyTorch's format, as GreekBERT does, it would fetch a converted copy as well.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
KINDS = ("Unigram", "WordPiece")
SCRIPT_CHARACTERS = 2_000  # of each text
WORD_START = "▁"
# What Latin text has beside letters: digits, accents, punctuation and currency signs.
COMMON_SIGN = re.compile("[\u0020-\u036f\u2000-\u20cf]")
BYTE = re.compile("<0x[0-9A-F]{2}>")  # some tokenizers spell an unknown character with these
# Has transformers take tokenizer.json as it is, whatever the encoder's type.
TOKENIZER_CONFIG = {"tokenizer_class": "PreTrainedTokenizerFast"}


def save_tokenizer(recipe: EncoderRecipe, folder: Path) -> None:
    with _explained(recipe):
        tokenizer: Any = AutoTokenizer.from_pretrained(_source(recipe), trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise RecipeError(f"The encoder {recipe.encoder} has no tokenizer that can be saved as {TOKENIZER}.")
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER), pretty=False)


def load_config(recipe: EncoderRecipe) -> Any:
    """With as many layers as the recipe keeps."""
    with _explained(recipe):
        config: Any = AutoConfig.from_pretrained(_source(recipe), trust_remote_code=False)
    if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
        raise RecipeError(f"{recipe.encoder} is not a BERT-like encoder.")
    if recipe.layers and recipe.layers > config.num_hidden_layers:
        raise RecipeError(f"`layers` is {recipe.layers}; {recipe.encoder} has {config.num_hidden_layers}.")
    config.num_hidden_layers = recipe.layers or config.num_hidden_layers
    if hasattr(config, "layer_types"):
        config.layer_types = config.layer_types[: config.num_hidden_layers]
    return config


def load_encoder(recipe: EncoderRecipe) -> PreTrainedModel:
    """With its pretrained weights, never with random ones."""
    with _explained(recipe):
        encoder, report = AutoModel.from_pretrained(
            _source(recipe),
            config=load_config(recipe),
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise RecipeError(f"The encoder {recipe.encoder} lacks pretrained weights, such as {missing[0]}.")
    longest = _longest_input(encoder)
    if recipe.max_tokens > longest:
        raise RecipeError(f"`max_tokens` is {recipe.max_tokens}; {recipe.encoder} reads at most {longest}.")
    # A checkpoint converted from TensorFlow holds transposed views, which safetensors refuses to save.
    # Mending them only on saving would corrupt a resumed run: fused AdamW goes by memory position.
    for weight in encoder.parameters():
        weight.data = weight.data.contiguous()
    loaded: PreTrainedModel = encoder
    return loaded


def save_in_half_precision(encoder: PreTrainedModel, folder: Path) -> None:
    """As one file, and without old names such as "gamma". The encoder stays in half precision."""
    torch.nn.Module.half(encoder).save_pretrained(folder, save_original_format=False)


def _longest_input(encoder: PreTrainedModel) -> float:
    """RoBERTa and its kin number positions from after the padding token."""
    positions = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    padding = getattr(positions, "padding_idx", None)
    limit: float = getattr(encoder.config, "max_position_embeddings", float("inf"))
    return limit if padding is None else limit - padding - 1


def _source(recipe: EncoderRecipe) -> str:
    folder = Path(recipe.encoder).expanduser()
    return str(folder) if folder.is_dir() else recipe.encoder


@contextmanager
def _explained(recipe: EncoderRecipe) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise RecipeError(
            f"Cannot load the encoder {recipe.encoder}. Give a name on huggingface.co or a folder. "
            f"{str(error).splitlines()[0]}"
        ) from error


def tokens_needed(preparer: EncoderPreparer, texts: Sequence[str]) -> set[int]:
    """The texts' tokens, the special ones, and those that unseen words of the same script will need."""
    tokenizer = preparer.tokenizer
    kind = type(tokenizer.model).__name__
    if kind not in KINDS:
        raise RecipeError(
            f'`vocabulary = "corpus"` needs a {" or ".join(KINDS)} tokenizer, '
            f"but that of {preparer.recipe.encoder} is {kind}."
        )
    needed = {*tokenizer.get_added_tokens_decoder(), *tokenizer.encode("", "").ids}
    for text in texts:
        needed.update(preparer.tokens_of(text))
    script = _main_script(texts)
    continuation = getattr(tokenizer.model, "continuing_subword_prefix", "")
    for piece, number in tokenizer.get_vocab().items():
        if _is_basic(piece.removeprefix(WORD_START).removeprefix(continuation), script):
            needed.add(number)
    return needed | {_unknown_token(json.loads(tokenizer.to_str())["model"])}


def renumbered(tokenizer: Tokenizer, numbers: Mapping[int, int]) -> Tokenizer:
    """With only the tokens in `numbers`, which gives each its new number and keeps their order."""
    content = json.loads(tokenizer.to_str())
    model = content["model"]
    if model["type"] == "Unigram":
        model["vocab"] = [entry for old, entry in enumerate(model["vocab"]) if old in numbers]
        model["unk_id"] = numbers.get(model["unk_id"])
    else:
        model["vocab"] = {piece: numbers[old] for piece, old in model["vocab"].items() if old in numbers}
    for token in content["added_tokens"]:
        token["id"] = numbers[token["id"]]
    _renumber_frame(content["post_processor"] or {}, numbers)
    cut: Tokenizer = Tokenizer.from_str(json.dumps(content))
    return cut


def _renumber_frame(processor: dict[str, Any], numbers: Mapping[int, int]) -> None:
    """The tokens that are put around a text, in each of the forms that tokenizer.json has for them."""
    for inner in processor.get("processors", []):
        _renumber_frame(inner, numbers)
    for token in processor.get("special_tokens", {}).values():
        token["ids"] = [numbers[old] for old in token["ids"]]
    for role in processor.keys() & {"cls", "sep"}:
        piece, old = processor[role]
        processor[role] = [piece, numbers[old]]


def _unknown_token(model: dict[str, Any]) -> int:
    if model["type"] == "Unigram":
        return int(model["unk_id"] or 0)
    return int(model["vocab"][model["unk_token"]])


def _is_basic(piece: str, script: str) -> bool:
    """Latin's longer pieces are left to the corpus, since they are most of any vocabulary."""
    if len(piece) == 1:
        return bool(COMMON_SIGN.match(piece)) or _script_of(piece) in ("LATIN", script)
    if not piece or BYTE.fullmatch(piece):
        return True
    return script != "LATIN" and {_script_of(letter) for letter in piece if letter.isalpha()} == {script}


def _main_script(texts: Sequence[str]) -> str:
    characters = Counter("".join(text[:SCRIPT_CHARACTERS] for text in texts))
    scripts: Counter[str] = Counter()
    for character, count in characters.items():
        if character.isalpha():
            scripts[_script_of(character)] += count
    return max(scripts, key=lambda script: scripts[script], default="LATIN")


def _script_of(character: str) -> str:
    """Unicode's names begin with it, as in GREEK SMALL LETTER ALPHA."""
    return unicodedata.name(character, "").partition(" ")[0]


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
