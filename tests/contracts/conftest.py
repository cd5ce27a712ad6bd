import pytest

from tests.contracts.cases import CASE_FACTORIES, get_case


@pytest.fixture(params=CASE_FACTORIES)
def case(request):
    return get_case(request.param)
