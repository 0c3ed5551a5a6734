"""Loading an encoder and its tokenizer, by hub name or from a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes.plain import silence_transformers

silence_transformers()
# Of an encoder that has only PyTorch's format, as GreekBERT does, it would fetch a converted copy as well.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")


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
    if recipe.max_tokens > (longest := _longest_input(encoder)):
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
