import pytest

from tests.support.rebooting import GrubHost


@pytest.fixture
def new_host(simulated):
    return lambda kind=GrubHost, **description: kind(
        simulated(**{"ccxs": 2, "smt": False, "devices": [], **description})
    )


@pytest.fixture
def host(new_host):
    return new_host()
