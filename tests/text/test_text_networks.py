import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

import augfit as af
from augfit.core.modality_registry import create_modality

ANIMALS = ["dog", "cat", "cow", "fox", "owl", "hen"]
COLORS = ["red", "green", "blue", "pink", "gray", "brown"]


def save_embeddings(directory, key, file_name="model.safetensors"):
    vocabulary = {word: index for index, word in enumerate([*ANIMALS, *COLORS])}
    Tokenizer(models.WordLevel(vocabulary, "dog")).save(str(directory / "tokenizer.json"))
    table = 0.1 * torch.randn(12, 8, generator=torch.Generator().manual_seed(0))
    table[:6] += 1
    save_file({key: table}, directory / file_name)


def test_model_reads_the_order_of_entities():
    X = [af.text.Sentence("Ann hired Bob", [(0, 3), (10, 13)][::direction]) for direction in (1, -1)] * 32
    y = [0, 1] * 32
    assert af.train(X, y, epochs=60).score(X, y) == 1


def test_pretrained_vectors_generalize_to_unseen_words(tmp_path):
    save_embeddings(tmp_path, "bert.embeddings.word_embeddings.weight")
    model = af.train(ANIMALS[:4] + COLORS[:4], ["animal"] * 4 + ["color"] * 4, epochs=30, vectors=str(tmp_path))
    assert model.predict(ANIMALS[4:] + COLORS[4:]).tolist() == ["animal", "animal", "color", "color"]


@pytest.mark.parametrize(
    "key", ["model.embed_tokens.weight", "model.embeddings.tok_embeddings.weight", "shared.weight"]
)
def test_embedding_table_is_found_in_a_sharded_checkpoint(tmp_path, key):
    save_embeddings(tmp_path, key, "shard-2.safetensors")
    weight_map = {"layer.weight": "shard-1.safetensors", key: "shard-2.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    features = create_modality("text", {"vectors": tmp_path}).features
    encoder = features.load_encoder(json.loads(json.dumps(features.create_encoder(ANIMALS).to_json())))
    dog, cat, red = encoder(["dog", "cat", "red"])
    assert np.linalg.norm(dog - cat) < np.linalg.norm(dog - red) / 2


def test_checkpoint_without_an_embedding_table_is_named(tmp_path):
    save_embeddings(tmp_path, "classifier.weight")
    with pytest.raises(af.AugfitError, match="no embedding table"):
        create_modality("text", {"vectors": tmp_path}).features.create_encoder(ANIMALS)(ANIMALS)
