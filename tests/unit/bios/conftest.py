# SPDX-License-Identifier: GPL-3.0-or-later
import os
import time

import pytest


@pytest.fixture
def serve():
    """`serve(bmc)` gives it back, and stops it after the test."""
    started = []
    yield lambda bmc: started.append(bmc) or bmc
    for bmc in started:
        bmc.close()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that the code would have slept."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture(autouse=True)
def no_system_certificates(monkeypatch):
    """Ansible loads them anew for every request, which would be most of these tests' time."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
