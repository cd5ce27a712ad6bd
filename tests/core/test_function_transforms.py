import pickle
import random
from collections import Counter

import numpy as np
import pytest
import torch

import augfit as af


def test_a_function_cannot_modify_the_data_or_the_global_generators():
    def modify_in_place(item):
        item["tags"].append((random.random(), np.random.rand(), torch.rand(1).item()))  # noqa: NPY002

    def modify_and_return(item):
        modify_in_place(item)
        return item

    items = [{"tags": []}]
    python_state, torch_state = random.getstate(), torch.get_rng_state()
    assert af.Policy.uniform([modify_in_place], 3).apply_batch(items, seed=0) == [{"tags": []}]
    policy = af.Policy.uniform([modify_and_return], 2)
    first, second, other = (policy.apply_batch(items, seed=seed) for seed in (0, 0, 1))
    assert first == second != other
    assert items == [{"tags": []}]
    assert random.getstate() == python_state
    assert torch.equal(torch.get_rng_state(), torch_state)


@pytest.mark.parametrize(
    ("function", "batched", "message"),
    [
        (lambda image: 1 / 0, False, "'mine' failed on item 0: ZeroDivisionError"),
        (lambda image: image[1:], False, "'mine', on item 0, returned shape"),
        (lambda image: image / 255, False, "'mine', on item 0, returned dtype float64"),
        (lambda images: images[1:], True, "one result for each of the 8 items"),
        (lambda images: [*images[:-1], images[-1][1:]], True, "'mine', on item 7, returned shape"),
    ],
)
def test_a_failing_transform_is_named_with_its_item(photos, function, batched, message):
    with pytest.raises(af.TransformError, match=message):
        af.Policy.uniform([af.transform(function, name="mine", batched=batched)], 1).apply_batch(photos, seed=0)


def test_duplicate_names_are_refused():
    with pytest.raises(af.AugfitError, match="Duplicate transform name: 'abs'"):
        af.Policy.uniform([abs, af.transform(round, name="abs")])


def test_a_repeated_builtin_counts_once():
    assert af.Policy.uniform([af.image.Crop(4), af.image.Rotate(5), af.image.Crop(4)]).frequencies()["crop4"] == 0.5


def test_annotations_of_types_that_were_never_imported_are_ignored():
    def increment(item: Unimported, rng: Unimported):  # noqa: F821
        return item + 1 + rng.integers(1)

    assert af.Policy.uniform([increment], 2)(1) == 3


def test_a_function_can_ask_for_the_data_format(photos):
    formats = []
    af.Policy.uniform([lambda image, data_format: formats.append(dict(data_format))], 1)(photos[0], channels="last")
    assert formats == [{"channels": "last"}]


def test_a_batched_function_is_called_once_for_each_step():
    batch_sizes = []

    @af.transform(batched=True)
    def append_label(texts, labels):
        batch_sizes.append(len(texts))
        return [None if label == "skip" else text + label for text, label in zip(texts, labels, strict=True)]

    assert af.Policy.uniform([append_label], 2).apply_batch(list("abc"), ["x", "skip", "z"]) == ["axx", "b", "czz"]
    assert batch_sizes == [3, 3]


def test_a_batched_function_that_keeps_geometry_gets_bare_images(photos):
    invert = af.transform(lambda images: 255 - np.stack(images), keeps_geometry=True, batched=True)
    items = [af.image.Annotated(photo, photo[..., 0] > 99) for photo in photos]
    for result, item in zip(af.Policy.uniform([invert], 1).apply_batch(items), items, strict=True):
        np.testing.assert_array_equal(result.image, 255 - item.image)
        np.testing.assert_array_equal(result.mask, item.mask)


@pytest.mark.parametrize("batched", [False, True])
def test_a_cached_function_runs_a_bounded_number_of_times_among_random_steps(batched):
    call_counts = Counter()

    def paraphrase(text, rng):
        call_counts[text] += 1
        return f"{text}-{rng.integers(10**9)}"

    function = (lambda texts, rng: [paraphrase(text, rng) for text in texts]) if batched else paraphrase
    cached = af.transform(function, name="paraphrase", batched=batched, variants=3)
    policy = af.Policy.uniform([cached, lambda text, rng: f"{text} {rng.random()}"], 4)
    outputs = [policy.apply_batch(["a", "b"], seed=0, epoch=epoch) for epoch in range(40)]
    assert call_counts == {"a": 3, "b": 3}
    assert len({texts[0].split()[0] for texts in outputs} - {"a"}) == 3
    assert policy.apply_batch(["a", "b"], seed=0, epoch=5) == outputs[5]


def test_a_cached_result_is_independent_of_the_order_of_calls():
    def create_policy():
        return af.Policy.uniform([af.transform(lambda vector, rng: vector + rng.random(), variants=2)], 1)

    vectors = np.eye(3)
    warm_policy = pickle.loads(pickle.dumps(create_policy()))
    warm_policy.apply_batch(vectors[::-1], seed=1)[:] = 0
    np.testing.assert_array_equal(
        warm_policy.apply_batch(vectors, seed=0), create_policy().apply_batch(vectors, seed=0)
    )
