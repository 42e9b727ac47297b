import os

import pytest


@pytest.fixture(autouse=True)
def _no_fsync(monkeypatch):
    """Waiting for the disk is most of a run on a sysroot, and no test here can cut the power."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
