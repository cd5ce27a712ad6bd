import functools
import os
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torchvision.transforms import v2

import augfit as af
from augfit.training.result_cache import ResultCache
from augfit.utils.content_hash import compute_content_hash

SOURCE = """
import functools
SCALE = {scale}
class Helper:
    def apply(self, value):
        return value + {offset}
@functools.cache
def get_scale():
    return SCALE
def rescale(value):
    return [Helper().apply(element) * get_scale() * settings.GAIN for element in value]
"""


def define_function(scale=1, offset=0, gain=1):
    settings = types.ModuleType("user_settings")
    settings.GAIN = gain
    namespace = {"__name__": "user_script", "settings": settings}
    exec(SOURCE.format(scale=scale, offset=offset), namespace)
    return namespace["rescale"]


def create_module(weight):
    module = torch.nn.Linear(2, 2, bias=False).to(torch.bfloat16)
    torch.nn.init.constant_(module.weight, weight)
    return module


@pytest.mark.parametrize(
    "create_value",
    [
        lambda number: define_function(scale=number),
        lambda number: define_function(offset=number),
        lambda number: define_function(gain=number),
        lambda number: lambda: number,
        lambda number: functools.partial(max, number),
        lambda number: np.arange(6).reshape(number, -1),
        lambda number: np.pad([number], 2000),
        lambda number: LogisticRegression(C=number),
        lambda number: af.Policy.uniform([define_function(scale=number)]),
        lambda number: af.Policy.uniform([af.image.Rotate(5)], size=8 * number),
        lambda number: pd.DataFrame({"town": ["a", "b"], "size": [0, number], "kind": pd.Categorical(["x", "y"])}),
        lambda number: pd.Series({"town": "a", "size": number}),
        lambda number: pl.DataFrame({"size": [number]}),
        lambda number: Image.new("L", (2, 2), number),
        lambda number: v2.Compose([v2.RandomRotation(number), v2.ToImage()]),
        create_module,
    ],
)
def test_the_hash_depends_on_content_and_not_on_identity(create_value):
    first, second, other = (compute_content_hash(create_value(number)) for number in (1, 1, 2))
    assert first == second != other


def test_the_hash_is_equal_in_another_process():
    expression = "({'a', 'b', 'c'}, af.Policy.uniform([af.signal.Gain(3), lambda x: x in {'d', 'e'}]))"
    script = f"import augfit as af, augfit.utils.content_hash as h; print(h.compute_content_hash({expression}))"
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_the_result_cache_reuses_only_an_intact_result_of_the_same_job(tmp_path):
    assert ResultCache(tmp_path, create_module(1)).get_or_compute("fold", float, 1) == 1
    assert ResultCache(tmp_path, create_module(1)).get_or_compute("fold", float, 2) == 1
    other_cache = ResultCache(tmp_path, create_module(2))
    assert other_cache.get_or_compute("fold", float, 3) == 3
    path = other_cache.get_path("fold", ".npz")
    path.write_bytes(path.read_bytes()[:50])
    assert other_cache.get_or_compute("fold", float, 4) == 4
