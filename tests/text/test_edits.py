import json
import re
import time
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import augfit as af
from augfit.text import LanguageModel, Sentence

CORPUS = [
    f"The {adjective} {noun} {verb} the {other_noun} today."
    for adjective in ("big", "small")
    for verb in ("likes", "sees")
    for noun in ("dog", "cat", "teacher")
    for other_noun in ("house", "garden")
]
ALL_EDITS = af.text.preset(corpus=CORPUS) + af.text.preset("relations", CORPUS)


def create_copies(transforms, item, count=60, length=1, **keywords):
    return af.Policy.uniform(transforms, length, **keywords).apply_batch([item] * count, seed=0)


@pytest.mark.parametrize(
    "literal",
    [
        "https://example.org/big/dog?cat=small", "www.example.org/house", "example.org", "big.dog@example.org",
        "{house}", "{{ big dog }}", "%(house)s", "<a href='dog house'>", "[MASK]", "@teacher", "#garden", "$house",
        "dog_house", "`big dog`", "dog2", "большая собака", "大きな犬", "🐕", "once more",
    ],
)  # fmt: skip
def test_literals_and_protected_phrases_are_not_edited(literal):
    copies = create_copies(ALL_EDITS, f"the big dog likes {literal} in the garden", length=25, protect=["Once more"])
    assert all(f" {literal}" in copy for copy in copies)
    assert len(set(copies)) > 30


@pytest.mark.parametrize(
    "negation",
    [
        "not", "NEVER", "without", "nothing", "cannot", "doesn't", "doesn\u2019t", "ca n't", "didn ' t", "dont",
        "not-so-big", "nicht", "n'est jamais", "không", unicodedata.normalize("NFD", "chẳng"),
    ],
)  # fmt: skip
def test_negation_is_not_edited_or_moved(negation):
    copies = create_copies(ALL_EDITS, f"Acme {negation} Bob sees the big dog in the garden", length=25)
    assert all(re.match(rf"A\w+ {negation} Bob", copy) for copy in copies)
    assert len(set(copies)) > 30
    assert set(create_copies([af.text.Reorder(), af.text.Delete()], f"is {negation} good")) == {f"is {negation} good"}


def test_edits_do_not_introduce_a_negation():
    model = LanguageModel({"thing": "NN", "nothing": "NN"}, {"NN": {"thing": 1, "nothing": 9}})
    assert set(create_copies([af.text.Replace("noun", model=model)], "a thing")) == {"a thing"}
    typos = create_copies([af.text.Slip()], "nott", 200)
    assert "not" not in typos
    assert "ntt" in typos


def test_version_1_policy_keeps_its_tokenizer(tmp_path):
    document = {
        "format": "augfit-policy",
        "version": 1,
        "transforms": [{"name": "delete", "modality": "text", "parameters": {"kind": "delete"}}],
        "states": [],
        "sampler": {"kind": "independent", "length": 1, "chances": {"delete": 1.0}},
        "options": {},
        "notes": {},
    }
    (tmp_path / "old.json").write_text(json.dumps(document))
    af.load(tmp_path / "old.json").save(tmp_path / "new.json")
    assert af.load(tmp_path / "new.json")("Maybe not") == "Maybe"


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("text", ["rất đẹp", "très tôt", "ọmọ ẹlẹ́wà", "çox gözəl", "ɛdɔ ŋutɔ"])
def test_latin_words_with_diacritics_are_edited(text, form):
    first, second = unicodedata.normalize(form, text).split()
    assert af.text.Reorder()(f"{first} {second}") == f"{second} {first}"


def test_typo_keeps_diacritics_on_their_letters():
    typos = create_copies([af.text.Slip()], unicodedata.normalize("NFD", "người"), 100)
    letters = {letter for typo in typos for letter in unicodedata.normalize("NFC", typo)}
    assert {letter for letter in letters if not letter.isascii()} == set("ườ")


@pytest.mark.parametrize("unit", ["{", "{{ ", "<", "[", "%(", "a-", "a'", "a.", "a+", "not ", "n'", "a@ ", "é"])
def test_tokenizing_takes_linear_time(unit):
    start = time.process_time()
    af.text.Slip()("hello " + unit * 30_000 + "a1 @")
    assert time.process_time() - start < 0.5


@pytest.mark.parametrize("text", ["", "   ", "…!?", "你好，世界。", "Привет, мир"])  # noqa: RUF001
def test_text_without_editable_words_is_unchanged(text):
    assert set(create_copies(ALL_EDITS, text, length=9)) == {text}


def test_replacement_keeps_spacing_case_and_punctuation():
    copies = create_copies(ALL_EDITS[:3], "  The BIG Dog,\tlikes  the house!\n", length=4)
    assert all(re.fullmatch(r"  The (BIG|SMALL) [A-Z][a-z]+,\t(likes|sees)  the [a-z]+!\n", copy) for copy in copies)
    assert len(set(copies)) > 10


def test_edits_give_exactly_the_expected_outputs():
    assert set(create_copies([af.text.Delete()], "Yes, we saw it.")) == {"Yes, we it.", "Yes, we saw."}
    assert set(create_copies([af.text.Reorder()], "Yes, we saw it.")) == {"Yes, saw we it.", "Yes, we it saw."}
    assert set(create_copies([af.text.Delete()], "We\u00a0saw.")) == {"We."}
    assert set(create_copies([af.text.Reorder()], "we\u00a0saw")) == {"saw\u00a0we"}
    typos = {"Dck", "Duuck", "Dcuk", "Dyck", "Dick", "Duk", "Ducck", "Dukc", "Duxk", "Duvk"}
    assert set(create_copies([af.text.Slip()], "Duck", 200)) == typos


def test_rare_words_are_deleted_with_the_stated_probability(tmp_path):
    policy = af.Policy.uniform([af.text.DeleteRare(0.6)], 1).fitted_to(CORPUS).scale_magnitude(0.5)
    policy.save(tmp_path / "policy.json")
    copies = af.load(tmp_path / "policy.json").apply_batch(["The dog sees Denver today."] * 400, seed=0)
    counts = Counter(copies)
    assert counts.keys() == {"The dog sees Denver today.", "The dog sees today."}
    assert counts["The dog sees today."] == pytest.approx(120, abs=30)


@pytest.mark.parametrize("seed", range(20))
def test_spans_keep_their_text(seed):
    rng = np.random.default_rng(seed)
    text = " ".join(CORPUS[seed : seed + 2])
    spans = [(start, start + int(rng.integers(1, 12)), "type") for start in rng.integers(len(text) - 12, size=3)]
    expected = [(text[start:end], type_name) for start, end, type_name in spans]
    for copy in create_copies(ALL_EDITS, Sentence(text, spans), 10, length=20):
        assert [(copy.text[start:end], type_name) for start, end, type_name in copy.spans] == expected


@pytest.mark.parametrize(("region", "expected_index"), [("left", 0), ("between", 2), ("right", 4)])
def test_relation_transforms_edit_only_their_region(region, expected_index):
    [transform] = [edit for edit in ALL_EDITS if edit.name == f"replace-noun-{region}"]
    words = ["dog", "cat", "dog", "cat", "dog"]
    copies = create_copies([transform], Sentence(" ".join(words), [(12, 15), (4, 7)]))
    changed = {index for copy in copies for index, word in enumerate(copy.text.split()) if word != words[index]}
    assert changed == {expected_index}


def test_language_model_matches_its_counts_and_backs_off():
    corpus = ["a b c x"] * 6 + ["a b c y"] * 2 + ["q z"] * 12 + ["w"] * 2 + ["rare"]
    model = LanguageModel.fit(corpus, lambda text: [(word, "NOUN" if word >= "r" else "DET") for word in text.split()])
    random_values = np.arange(4000) / 4000

    def measure_frequencies(context):
        counts = Counter(model.sample_replacement("w", context, value) for value in random_values)
        return [counts[word] / len(random_values) for word in ("x", "y", "z", "rare")]

    assert measure_frequencies(("a", "b", "c")) == pytest.approx([0.75, 0.25, 0, 0], abs=0.002)
    assert measure_frequencies(("a", "b", "c"))[2] > 0  # Smoothing.
    assert measure_frequencies(("new", "b", "c")) == pytest.approx([0.75, 0.25, 0, 0], abs=0.002)
    assert measure_frequencies(("new",)) == pytest.approx([6 / 22, 2 / 22, 12 / 22, 0], abs=0.002)


def test_saved_policy_holds_one_language_model_and_no_entity(tmp_path):
    corpus = [Sentence(text + " secret", [(len(text) + 1, len(text) + 7)]) for text in CORPUS]
    policy = af.Policy.uniform(af.text.preset("relations", corpus), 5)
    policy.save(tmp_path / "policy.json")
    content = (tmp_path / "policy.json").read_text()
    assert len(json.loads(content)["states"]) == 1
    assert "secret" not in content
    assert af.load(tmp_path / "policy.json").apply_batch(corpus, seed=0) == policy.apply_batch(corpus, seed=0) != corpus


@pytest.mark.parametrize("dtype", [object, "string", "str"])
def test_batch_keeps_its_container_type(dtype):
    policy = af.Policy.uniform(ALL_EDITS, 4)
    series = pd.Series(CORPUS, index=range(29, 5, -1), name="review", dtype=dtype)
    expected = policy.apply_batch(CORPUS, seed=0)
    expected_series = pd.Series(expected, series.index, dtype, "review")
    pd.testing.assert_series_equal(policy.apply_batch(series, seed=0), expected_series)
    assert policy.apply_batch(np.array(CORPUS), seed=0).tolist() == expected
    assert [policy(text, key=index) for index, text in enumerate(CORPUS)] == expected


@pytest.mark.parametrize(("item", "message"), [(Sentence("short", [(2, 9)]), r"span \(2, 9\)"), (None, "not a string")])
def test_invalid_item_is_named(item, message):
    with pytest.raises(af.AugfitError, match=f"Item 1 .*{message}"):
        af.Policy.uniform(ALL_EDITS).apply_batch(["fine", item])
