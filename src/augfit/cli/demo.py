"""`augfit demo`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import augfit as af
from augfit.cli.learn import save_outputs
from augfit.cli.output import print_lines

_LABEL_COUNT = 200
_DIGIT_SIZE = 20
_PADDING = 2
_EPOCHS = 100


def run_demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The directory to write to.")] = Path("augfit-demo"),
    seconds: Annotated[float | None, typer.Option(help="A time limit for the search.")] = None,
) -> None:
    """Learn a policy from 200 handwritten digits, and test it on 1,597 others. Needs no download."""
    import cv2
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    pixels = (digits.images * 255 / 16).astype(np.uint8)
    images = np.stack([np.pad(cv2.resize(image, (_DIGIT_SIZE, _DIGIT_SIZE)), _PADDING) for image in pixels])
    X, X_test, y, y_test = train_test_split(
        images, digits.target, train_size=_LABEL_COUNT, stratify=digits.target, random_state=0
    )
    print_lines(f"Learning from {len(X)} of scikit-learn's handwritten digits.", "")
    policy = af.learn(X, y, epochs=_EPOCHS, seconds=seconds)
    save_outputs(policy, X, y, output / "policy.json", output / "policy-preview.png", output / "report.html")

    print_lines("", f"Accuracy on {len(X_test):,} other digits, from one training each:")
    policies = {"no augmentation": None, "pad and crop": af.Policy.basic(), "learned policy": policy}
    for name, candidate in policies.items():
        print_lines(f"  {name:16} {af.train(X, y, candidate, epochs=_EPOCHS).score(X_test, y_test):.1%}")
