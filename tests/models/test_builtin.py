import numpy as np
import pytest
import torch

import augfit as af
from augfit.api.inputs import create_loader
from augfit.image.networks import create_network
from augfit.models import create_model


def test_resnet56_has_the_published_parameter_count():
    network = create_network("resnet56", (3, 32, 32), 10)
    assert sum(parameter.numel() for parameter in network.parameters()) == 853_018


@pytest.mark.parametrize("name", ["small", "medium", "cnn4", "resnet56", "probe", "unet"])
@pytest.mark.parametrize("shape", [(1, 5, 7), (4, 23, 20)])
def test_networks_take_any_image_shape(name, shape):
    expected_shape = (2, 3, *shape[1:]) if name == "unet" else (2, 3)
    assert create_network(name, shape, 3)(torch.rand(2, *shape)).shape == expected_shape


def test_the_probe_downsamples_images_that_were_loaded_for_a_users_model():
    model = create_model(torch.nn.Identity())
    X = np.zeros((4, 96, 96, 3), np.uint8)
    dataset = create_loader(X, [], {}, model=model).load_dataset(X, [0, 1, 0, 1])
    assert model.create_encoder(dataset)(dataset.X).shape == (4, 3, 96, 96)
    assert model.get_proxies()[-1].create_encoder(dataset)(dataset.X).shape == (4, 3, 32, 32)


def test_an_image_network_is_refused_for_vectors():
    with pytest.raises(af.AugfitError, match="needs images"):
        af.train(np.eye(4), [0, 1, 0, 1], model="resnet56")
