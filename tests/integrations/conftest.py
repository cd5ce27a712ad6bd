import os

import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Otherwise importing Albumentations sends a network request.


@pytest.fixture
def A():
    return pytest.importorskip("albumentations")
