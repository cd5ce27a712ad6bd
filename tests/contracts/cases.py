"""One small labeled dataset for each modality. Every contract test covers each entry of CASE_FACTORIES."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import augfit as af

ITEM_COUNT = 48
LABELS = np.arange(ITEM_COUNT) % 2


@dataclass(frozen=True)
class Case:
    X: object
    transforms: list
    """Every transform of every preset."""
    mild_transforms: list
    """A few that keep the classes apart."""
    annotated_items: list | None = None
    keywords: dict = field(default_factory=dict)

    @property
    def user_transforms(self):
        return [transform for transform in self.transforms if not transform.parameters()]


def select_items(X, index):
    return X.iloc[index] if isinstance(X, pd.DataFrame | pd.Series) else X[index]


def to_nested_lists(value):
    """Return a value that `==` compares as a whole."""
    if isinstance(value, af.text.Sentence):
        return [value.text, list(map(list, value.spans))]
    if isinstance(value, af.image.Annotated):
        return [value.image.tolist(), value.mask.tolist()]
    if isinstance(value, pd.DataFrame | pd.Series):
        return to_nested_lists(value.to_numpy(object).tolist())
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(map(to_nested_lists, value)) if isinstance(value, list) else value


def get_unique_transforms(*presets):
    return list({transform.name: transform for preset in presets for transform in preset}.values())


def create_image_case(rng):
    X = rng.integers(20, 120, (ITEM_COUNT, 40, 44, 3), np.uint8)
    X[:, 16:24, 18:26] += (60 + 60 * LABELS).astype(np.uint8)[:, None, None, None]
    X[LABELS == 1, :, :, 0] //= 4
    presets = [af.image.preset(name) for name in ("wide", "cifar", "mnist", "basic")]
    transforms = get_unique_transforms(*presets, af.image.mammography(tissue=X[:2, :, :, 0], save_tissue=True))
    annotated_items = [af.image.Annotated(image, (image[..., 1] >= 120).astype(np.uint8)) for image in X]
    return Case(X, transforms, [af.image.Rotate(5), af.image.FlipHorizontal()], annotated_items, {"size": 8})


def create_text_case(rng):
    def create_clause():
        words = ("big", "small"), ("dog", "cat"), ("likes", "wants"), ("house", "garden")
        return "the {} {} {} the {}".format(*map(rng.choice, words))

    def find_span(text, word):
        return text.index(word), text.index(word) + len(word)

    companies = np.array(["Acme", "Bodo"])[LABELS].tolist()
    texts = [f"{create_clause()} Ann {create_clause()} {company} {create_clause()}" for company in companies]
    sentences = [
        af.text.Sentence(text, [find_span(text, "Ann"), find_span(text, company)])
        for text, company in zip(texts, companies, strict=True)
    ]
    sentence_transforms = af.text.preset("sentences", texts)
    transforms = get_unique_transforms(sentence_transforms, af.text.preset("relations", texts))
    return Case(texts, transforms, sentence_transforms[:2], sentences)


def create_signal_case(rng):
    X = [np.sin(np.arange(rng.integers(60, 70)) * (0.2 + 0.9 * label) + rng.random()) for label in LABELS]
    return Case(X, af.signal.preset(), [af.signal.Gain(2), af.signal.Noise(0.05)])


def create_table_case(rng):
    X = pd.DataFrame({"town": rng.choice(["Bergen", "Oslo"], ITEM_COUNT), "height": rng.normal(160 + 30 * LABELS, 4)})
    transforms = af.table.perturbations(X)
    return Case(X, transforms, transforms[:1])


def create_object_case(rng):
    @af.transform
    def add_milk(basket, rng):
        return basket | {"milk": basket["milk"] + rng.random()}

    X = [{"milk": rng.random(), "nails": 5 * int(label)} for label in LABELS]
    return Case(X, [add_milk], [add_milk], keywords={"features": lambda basket: list(basket.values())})


CASE_FACTORIES = {
    "image": create_image_case,
    "text": create_text_case,
    "signal": create_signal_case,
    "table": create_table_case,
    "object": create_object_case,
}


@functools.cache
def get_case(modality_name):
    return CASE_FACTORIES[modality_name](np.random.default_rng(0))
