"""The language models are tiny and random, and word counts stand in for the sentence embeddings."""

import json

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import augfit as af
from augfit.text import Sentence, contextual, label_filter, paraphrasing
from augfit.text.hub_models import HubModel, load_pretrained

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[MASK]", "[EOS]"]
WORDS = ["a", "the", "film", "plot", "was", "is", "very", "quite", "good", "bad", "not", "never"]
TEXT = "the film was very good"


def save_model(directory, network_class, config):
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *WORDS])}
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.decoder = decoders.WordPiece()
    special_tokens = dict(zip(["pad_token", "unk_token", "mask_token", "eos_token"], SPECIAL_TOKENS, strict=True))
    tokenizer = transformers.TokenizersBackend(tokenizer_object=backend, **special_tokens)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config.update({"vocab_size": len(vocabulary), "pad_token_id": 0, "bos_token_id": 3, "eos_token_id": 3})
    network_class(config).save_pretrained(directory)
    return directory


@pytest.fixture
def masked_model(tmp_path):
    config = transformers.BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    return save_model(tmp_path / "masked", transformers.BertForMaskedLM, config)


@pytest.fixture(autouse=True)
def use_word_count_embeddings(monkeypatch):
    def embed_texts(texts):
        counts = np.array([[text.split().count(word) + 0.5 for word in WORDS] for text in texts], np.float32)
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    monkeypatch.setattr(contextual, "embed_texts", embed_texts)
    monkeypatch.setattr(label_filter, "embed_texts", embed_texts)


def test_masked_word_draws_from_the_fill_mask_predictions(masked_model):
    predictions = transformers.pipeline("fill-mask", str(masked_model))("the film was very [MASK]", top_k=16)
    candidates = [entry["token_str"] for entry in predictions if entry["token_str"] in set(WORDS) - {"good"}][:10]
    policy = af.Policy.uniform([af.text.MaskedWord(masked_model)], 1, protect=["the film was very"])
    words = {copy.removeprefix("the film was very ") for copy in policy.apply_batch([TEXT] * 200, seed=0)}
    assert words - {"good"} == set(candidates) - {"not", "never"}


def test_model_runs_once_for_each_variant_whatever_the_other_steps(masked_model, monkeypatch):
    predicted_texts = []
    predict_words = contextual.predict_words

    def record_texts(model, texts, tokenizer_version):
        predicted_texts.extend(texts)
        return predict_words(model, texts, tokenizer_version)

    monkeypatch.setattr(contextual, "predict_words", record_texts)
    policy = af.Policy.uniform([af.text.Slip(), af.text.ContextualSubstitute(masked_model, variants=3)], 4)
    for epoch in range(5):
        policy.apply_batch([TEXT, "the plot is quite bad"] * 20, seed=0, epoch=epoch)
    assert len(predicted_texts) == 2 * 3


def test_insertion_keeps_the_words_and_the_entities(masked_model):
    policy = af.Policy.uniform([af.text.ContextualInsert(masked_model, variants=8)], 1)
    copies = policy.apply_batch([Sentence(TEXT, [(18, 22)])] * 50, seed=0)
    assert len({copy.text for copy in copies}) > 3
    for copy in copies:
        words = copy.text.split()
        assert any(words[:index] + words[index + 1 :] == TEXT.split() for index in range(len(words)))
        assert [copy.text[start:end] for start, end in copy.spans] == ["good"]


def test_label_filter_rejects_variants_of_another_class_after_reloading(masked_model, tmp_path):
    texts = [f"the {noun} {verb} very {label}" for noun in WORDS[2:4] for verb in WORDS[4:6] for label in WORDS[8:10]]
    transform = af.text.ContextualSubstitute(masked_model, variants=64)
    policy = af.Policy.uniform([transform], 1, protect=["the film was very"])
    policy.fitted_to(texts, [text.split()[-1] for text in texts]).save(tmp_path / "policy.json")
    assert "the film was very bad" in policy.apply_batch([TEXT] * 100, seed=0)
    assert "the film was very bad" not in af.load(tmp_path / "policy.json").apply_batch([TEXT] * 100, seed=0)


@pytest.mark.parametrize("is_chat", [False, True])
def test_paraphrase_depends_on_its_seed_and_not_on_its_batch(tmp_path, is_chat):
    if is_chat:
        save_model(tmp_path, transformers.GPT2LMHeadModel, transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1))
    else:
        config = transformers.T5Config(d_model=8, d_ff=8, d_kv=8, num_layers=1, num_heads=1, decoder_start_token_id=0)
        save_model(tmp_path, transformers.T5ForConditionalGeneration, config)
    model = HubModel(str(tmp_path))
    alone = paraphrasing.generate_paraphrases(model, [TEXT] * 30, list(range(30)), ())
    together = paraphrasing.generate_paraphrases(model, [TEXT * 3] + [TEXT] * 30, [0, *range(30)], ())
    assert together[1:] == alone
    assert len(set(alone)) > 1


@pytest.mark.parametrize(
    ("paraphrase", "is_accepted"),
    [
        ("Hasn't {name} paid Acme 20 euros?", True),
        ("Has {name} paid Acme 20 euros?", False),
        ("Hasn't {name} paid Acme 30 euros?", False),
        ("Hasn't somebody paid Acme 20 euros?", False),
        ("Hasn't {name} paid them 20 euros?", False),
        ("{name} has not paid Acme 20 euros.", False),
    ],
)
def test_paraphrase_must_keep_negations_numbers_literals_entities_and_questions(paraphrase, is_accepted):
    item = Sentence("Did Acme not get 20 euros from {name}?", [(4, 8, "company")])
    expected = Sentence(paraphrase, [(19, 23, "company")]) if is_accepted else item
    assert paraphrasing.accept_paraphrase(item, paraphrase, ()) == expected


def test_model_named_by_a_policy_file_is_not_downloaded(tmp_path, monkeypatch):
    def refuse_model(name, local_files_only, **options):
        assert local_files_only
        raise OSError

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse_model)
    af.Policy.uniform([af.text.Paraphrase("stranger/model")], 1).save(tmp_path / "policy.json")
    with pytest.raises(af.AugfitError, match="must be downloaded first"):
        af.load(tmp_path / "policy.json")(TEXT)


def test_code_and_pickles_in_a_model_directory_are_not_loaded(masked_model):
    marker_path = masked_model / "imported"
    (masked_model / "custom.py").write_text(f"open({str(marker_path)!r}, 'w').close()")
    config = json.loads((masked_model / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModelForMaskedLM": "custom.Model"}
    (masked_model / "config.json").write_text(json.dumps(config))
    (masked_model / "model.safetensors").rename(masked_model / "pytorch_model.bin")
    with pytest.raises(af.AugfitError, match="safetensors"):
        af.text.MaskedWord(masked_model)(TEXT)
    assert not marker_path.exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"])
def test_attention_implementation_in_a_config_is_ignored(masked_model, key):
    config = json.loads((masked_model / "config.json").read_text())
    (masked_model / "config.json").write_text(json.dumps(config | {key: "unknown"}))
    _, network = load_pretrained(HubModel(str(masked_model), allows_download=False), "masked")
    assert network.config._attn_implementation in ("eager", "sdpa")
