"""An encoder bundle of GreekBERT's shape and the Greek Legal Code's size, with random weights.

Speed needs no more, and so no download.
"""

from datetime import UTC, datetime
from itertools import cycle, product
from statistics import NormalDist

import numpy as np
from safetensors.numpy import save_file
from transformers import BertConfig, BertModel, BertTokenizer

from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.blend.serving import Mixture
from lexstream.pipelines.models.bundle import MANIFEST, checksums, read_manifest
from lexstream.pipelines.models.encoder.layout import (
    HEADS,
    TOKENIZER,
    Layout,
    network_folder,
    network_specs,
)
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes import Window
from lexstream.pipelines.models.encoder.runtimes.selection import write_probe
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Taxonomy

BASE = BertConfig(vocab_size=35_000)
SMALL = BertConfig(
    vocab_size=35_000, hidden_size=64, num_hidden_layers=3, num_attention_heads=4, intermediate_size=256
)
VOLUMES, CHAPTERS, SUBJECTS = 47, 389, 2_285
LONGEST = 512
PIECE_TOKENS = 60
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SYLLABLES = [consonant + vowel for consonant in "βγδκλμνπρστ" for vowel in "αεηιου"]
# Without its commonest words, a text would be suspected of a wrong encoding, as real Greek seldom is.
COMMONEST = ["και", "του", "της", "των", "το", "την", "που", "για"]
WORDS = [*COMMONEST, *map("".join, product(SYLLABLES, repeat=3))][: BASE.vocab_size - len(SPECIAL)]


def lengths(count):
    """In tokens: log-normal and cut at 512, 306 on average."""
    quantiles = [NormalDist(5.678, 1).inv_cdf((n + 0.5) / count) for n in range(count)]
    return np.random.default_rng(0).permutation(np.exp(quantiles).clip(8, LONGEST).astype(int))


def random_windows(count):
    random = np.random.default_rng(0)
    return [
        Window(
            random.integers(1, BASE.vocab_size, length, np.int32),
            np.bincount(np.arange(length) // PIECE_TOKENS).astype(np.int32),
        )
        for length in lengths(count)
    ]


def random_texts(count):
    """Of as many tokens as those windows, with words as unevenly common as a language's."""
    random = np.random.default_rng(0)
    ranks = ((random.zipf(1.2, length - 2) - 1) % len(WORDS) for length in lengths(count))
    return [" ".join(WORDS[rank] for rank in own) for own in ranks]


def write_encoder(folder, shape):
    """As a pretrained one is saved."""
    BertModel(shape).half().save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(SPECIAL + WORDS)}).save_pretrained(folder)
    return folder


def write_bundle(folder, shape):
    recipe = EncoderRecipe(name="random", family="encoder", pooling="cls", max_tokens=LONGEST, max_windows=1)
    paths = ((f"v{n % CHAPTERS % VOLUMES}", f"c{n % CHAPTERS}", f"s{n}") for n in range(SUBJECTS))
    taxonomy, (spec,) = Taxonomy.from_paths(paths), network_specs(recipe, 3, shape.num_hidden_layers)
    network = write_encoder(network_folder(folder, 0), shape)
    (network / TOKENIZER).rename(folder / TOKENIZER)
    Layout(loss="softmax", towers=[spec]).write(folder)
    save_file(_heads(taxonomy, shape.hidden_size), network / HEADS)
    write_probe(network, spec, random_windows(3))
    manifest = Manifest(
        name=recipe.name,
        version="1",
        family=recipe.family,
        created=datetime.now(UTC),
        recipe=recipe.model_dump(mode="json"),
        taxonomy=taxonomy,
        languages=["el"],
        text=current_processing(),
        trained_on=[],
        checksums=checksums(folder),
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json())
    return folder


def write_blend(folder, shape):
    """That encoder behind a small linear model, which leaves it every text."""
    encoder = read_manifest(write_bundle(folder / member_folder(1), shape))
    subjects = [node.path for node in encoder.taxonomy.nodes[-10:]]
    rows = [
        CorpusRow(id=str(number), language="el", split="train", text=text, labels=[subject])
        for number, (text, subject) in enumerate(zip(random_texts(300), cycle(subjects)))
    ]
    linear = train_bundle(load_recipe("linear", {"name": "linear"}), rows, folder / member_folder(0)).manifest
    Mixture(weights=[[0.5] * 3] * 2).write(folder)
    recipe = BlendRecipe(name="random", family="blend", members=[linear.recipe, encoder.recipe])
    own = {"family": "blend", "recipe": recipe.model_dump(mode="json"), "checksums": checksums(folder)}
    (folder / MANIFEST).write_text(encoder.model_copy(update=own).model_dump_json())
    return folder


def _heads(taxonomy, width):
    random, arrays = np.random.default_rng(0), {"centre": np.zeros((3, width))}
    for number, level in enumerate(taxonomy.levels):
        arrays[f"heads.{number}.weight"] = random.normal(0, 0.2, (level.stop - level.start, width))
        arrays[f"heads.{number}.bias"] = np.zeros(level.stop - level.start)
    return {name: array.astype(np.float32) for name, array in arrays.items()}
