"""Inputs on which the stored version 1 policies are replayed."""

import numpy as np
import pandas as pd

import augfit as af

ITEM_COUNT = 12
CLASS_INDICES = np.arange(ITEM_COUNT) % 3
CLASS_NAMES = np.array(["cat", "dog", "owl"])[CLASS_INDICES]


def halve_values(item, rng):
    return (item * rng.uniform(0.4, 0.6)).astype(item.dtype)


def create_images():
    rows, columns = np.indices((14, 18))
    phases = np.arange(ITEM_COUNT * 3).reshape(ITEM_COUNT, 1, 1, 3)
    return (128 + 90 * np.sin(rows[..., None] / 3 + phases) * np.cos(columns[..., None] / 4 - phases)).astype(np.uint8)


def create_masses():
    rows, columns = np.indices((40, 40))
    masks = [np.hypot(rows - 19 - index, columns - 20) < 5 for index in range(3)]
    return [af.image.Annotated((60 + 2 * columns + 90 * mask).astype(np.uint8), mask) for mask in masks]


def create_signals():
    return np.sin(np.arange(48) * (0.1 + 0.05 * np.arange(ITEM_COUNT)[:, None]))


def create_texts():
    return [
        f"The {size} {animal} likes the {location}."
        for size in ("big", "small", "old")
        for animal in ("dog", "cat")
        for location in ("house", "garden")
    ]


def create_table():
    return pd.DataFrame({"town": ["Bergen", "Oslo", "Oslo", "Hamar"] * 3, "height": 150.5 + 3 * np.arange(ITEM_COUNT)})


def create_vectors():
    return np.arange(ITEM_COUNT * 4.0).reshape(ITEM_COUNT, 4)


# File stem: (function that creates the inputs, labels).
REPLAY_CASES = {
    "image_independent": (create_images, None),
    "image_chain_resized": (create_images, None),
    "image_lstm": (create_images, None),
    "image_gru": (create_images, None),
    "image_class_names": (create_images, CLASS_NAMES),
    "image_class_integers": (create_images, CLASS_INDICES),
    "image_clusters": (create_images, None),
    "image_learned": (create_images, CLASS_INDICES),
    "image_function": (create_images, None),
    "image_tissue": (create_masses, None),
    "signal": (create_signals, None),
    "text_language_model": (create_texts, None),
    "table": (create_table, None),
    "object": (create_vectors, None),
}


def replay_policy(policy, stem):
    """Return the seeded outputs of `policy` as an array."""
    create_inputs, labels = REPLAY_CASES[stem]
    outputs = policy.apply_batch(create_inputs(), labels, seed=7, epoch=2)
    if isinstance(outputs, pd.DataFrame):
        return outputs.to_numpy().astype(str)
    return np.array([getattr(output, "image", output) for output in outputs])
