"""Spoken digits with unheard test speakers: the default search against the recipe in audiomentations' README."""

from itertools import product

import numpy as np

import augfit as af
from benchmarks.accuracy.paired_errors import summarize_errors

METHODS = "none", "audiomentations", "uniform", "learned"
TEST_SPEAKERS = (4, 5), (2, 3), (0, 1)
"""By seed. Settings were chosen on speakers 0 to 3, so only seed 0 is tested on speakers that no choice depended on."""
CLIPS_PER_SPEAKER_AND_DIGIT = 6
EPOCHS = 60


def list_cells():
    return [
        {"dataset": "fsdd", "method": method, "seed": seed}
        for seed, method in product(range(len(TEST_SPEAKERS)), METHODS)
    ]


def create_audiomentations_policy(sample_rate):
    import audiomentations

    recipe = audiomentations.Compose(
        [
            audiomentations.AddGaussianNoise(min_amplitude=0.001, max_amplitude=0.015, p=0.5),
            audiomentations.TimeStretch(min_rate=0.8, max_rate=1.25, p=0.5),
            audiomentations.PitchShift(min_semitones=-4, max_semitones=4, p=0.5),
            audiomentations.Shift(p=0.5),
        ]
    )
    return af.Policy.uniform([af.transform(lambda clip: recipe(np.asarray(clip), sample_rate), name="recipe")], 1)


def run_cell(cell, context):
    with np.load(context.data_directory / "fsdd.npz") as archive:
        clips = af.signal.Audio(archive["x_train"] / np.float32(2**15), archive["sample_rate"])
        digits, speakers = archive["y_train"], archive["speaker_train"]
    is_test = np.isin(speakers, TEST_SPEAKERS[cell["seed"]])
    labeled = np.concatenate(
        [
            np.flatnonzero((speakers == speaker) & (digits == digit))[:CLIPS_PER_SPEAKER_AND_DIGIT]
            for speaker, digit in product(np.unique(speakers[~is_test]), np.unique(digits))
        ]
    )
    X, y = clips[labeled], digits[labeled]
    settings = {"epochs": EPOCHS, "seed": cell["seed"], "device": context.device}
    policy = None
    if cell["method"] == "audiomentations":
        policy = create_audiomentations_policy(clips.sample_rate)
    elif cell["method"] == "uniform":
        policy = af.Policy.uniform(af.signal.preset("audio"), length=3)
    elif cell["method"] == "learned":
        policy = af.learn(X, y, groups=speakers[labeled], **settings)
    model = af.train(X, y, policy, **settings)
    return {
        "error": round(100 * (1 - model.score(clips[is_test], digits[is_test])), 2),
        "chosen": policy and policy.notes.get("chosen"),
    }


def summarize(records):
    return summarize_errors(records, METHODS)
