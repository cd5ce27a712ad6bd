"""Tiny models are built locally, so no test downloads anything."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
import transformers
from timm.models._hub import save_for_hf

import augfit as af
from augfit.models import create_model

IMAGES = np.random.default_rng(0).integers(0, 256, (8, 40, 48, 3), np.uint8)
TEXTS = ["good film", "poor poor film", "a good good film", "poor"] * 2
LABELS = np.arange(8) % 2
TRANSFORMER_SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def create_timm_module(name="test_resnet", **keywords):
    torch.manual_seed(0)
    return timm.create_model(
        name, pretrained_cfg_overlay={"mean": (0.2, 0.3, 0.4), "std": (0.5, 0.5, 0.25)}, **keywords
    )


def save_model(kind, directory):
    directory.mkdir()
    torch.manual_seed(0)
    if kind.startswith("test_"):
        save_for_hf(create_timm_module(kind, num_classes=2), directory, safe_serialization=True)
    elif kind == "vit":
        config = transformers.ViTConfig(image_size=16, patch_size=8, **TRANSFORMER_SHAPE)
        transformers.ViTForImageClassification(config).save_pretrained(directory)
        processor = {"size": {"height": 16, "width": 16}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        (directory / "preprocessor_config.json").write_text(json.dumps(processor))
    else:
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "poor", "film"]
        transformers.BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(directory)
        transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **TRANSFORMER_SHAPE)).save_pretrained(
            directory
        )
    return directory


@pytest.mark.parametrize("kind", ["test_resnet", "test_vit", "vit", "bert"])
def test_a_fine_tuned_model_loads_without_its_source(tmp_path, kind):
    source = save_model(kind, tmp_path / "source")
    X = TEXTS if kind == "bert" else IMAGES
    model = af.train(X, LABELS, model=source, size=32, epochs=3)
    model.save(tmp_path / "model")
    shutil.rmtree(source)
    probabilities = model.predict_proba(X)
    assert np.ptp(probabilities[:, 0]) > 0
    assert np.array_equal(af.load_model(tmp_path / "model").predict_proba(X), probabilities)


def test_a_comparison_on_a_pretrained_model_includes_the_usual_recipe():
    y = np.arange(24) % 2
    X = np.resize(IMAGES, (24, 32, 32, 3)) // 8 + np.uint8(200) * y.astype(np.uint8)[:, None, None, None]
    X[:, 0, 0, 0] = np.arange(24)
    policies = {"mirror": af.image.FlipHorizontal()}
    result = af.compare(
        X, y, policies, model=create_timm_module(), size=32, baselines=["usual recipe"], folds=2, epochs=25
    )
    assert set(result.rows) == {"none", "usual recipe", "mirror"}
    assert result.rows["mirror"].score[0] == 1


@pytest.mark.parametrize("form", ["directory", "module", "factory"])
def test_the_backbone_gets_its_weights_size_and_normalization(tmp_path, form):
    original = create_timm_module(num_classes=2)
    arguments = {
        "directory": str(save_model("test_resnet", tmp_path / "source")),
        "module": original,
        "factory": lambda count: create_timm_module(num_classes=count),
    }
    model = af.train(IMAGES, LABELS, model=arguments[form], epochs=1, learning_rate=1e-12)
    assert torch.allclose(model.module.backbone.model.conv1[0].weight, original.conv1[0].weight)
    received = []
    model.module.backbone.register_forward_pre_hook(lambda _, inputs: received.append(inputs[0]))
    model.predict(np.full((1, 40, 48), 255, np.uint8))
    assert received[0].shape == (1, 3, 160, 192)
    assert np.allclose(received[0].mean((0, 2, 3)).float(), [1.6, 1.4, 2.4], atol=0.02)
    assert original.num_classes == 2


def test_a_text_encoder_learns_and_ignores_padding(tmp_path):
    module = transformers.AutoModelForSequenceClassification.from_pretrained(save_model("bert", tmp_path / "source"))
    texts = [f"{text} {index}" for index, text in enumerate(TEXTS)]
    model = af.train(texts, LABELS, model=module, unlabeled=TEXTS, epochs=20, learning_rate=2e-3)
    assert np.array_equal(model.predict(TEXTS), LABELS)
    assert np.allclose(model.predict_proba(["poor"]), model.predict_proba(["poor", "good " * 30])[:1], atol=0.01)


def test_a_timm_model_segments():
    masks = IMAGES[..., 0] > 128
    assert af.train(IMAGES, masks, model=create_timm_module(), size=32, epochs=1).predict(IMAGES).shape == masks.shape


def test_proxies_are_smaller_and_partly_frozen():
    proxies = create_model(create_timm_module()).get_proxies()
    assert [proxy.input_size for proxy in proxies] == [128, 128, 64, None]
    frozen = af.train(IMAGES, LABELS, model=proxies[2], epochs=2).module.backbone.model
    original = create_timm_module()
    assert torch.equal(frozen.conv1[0].weight, original.conv1[0].weight)
    assert not torch.equal(frozen.layer4[0].bn2.weight, original.layer4[0].bn2.weight)


def test_pickled_weights_and_remote_code_are_refused(tmp_path):
    source = save_model("bert", tmp_path / "source")
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": {"AutoModel": "own.Own"}})
    )
    with pytest.raises(af.AugfitError, match="remote code is never run"):
        create_model(source)
    (source / "config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": "mxfp4"}}))
    with pytest.raises(af.AugfitError, match="unquantized weights"):
        create_model(source)
    (source / "model.safetensors").rename(source / "pytorch_model.bin")
    with pytest.raises(af.AugfitError, match="Pickled weights are not read"):
        create_model(source)


def test_an_unknown_name_or_another_modality_is_named():
    with pytest.raises(af.AugfitError, match="Unknown model 'no/such/directory'"):
        create_model("no/such/directory")
    with pytest.raises(af.AugfitError, match="reads image data, but X holds text"):
        af.train(TEXTS, LABELS, model=create_timm_module())
