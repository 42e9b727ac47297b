# SPDX-License-Identifier: GPL-3.0-or-later
"""A boot loader brings its own detection and trial, and forgetting either fails here."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.detect import LOADERS
from ansible_collections.ccx.epyc.plugins.module_utils.boot.loader import Loader
from tests.support.classes import subclasses_on_hosts

NAMED = [cls for cls in subclasses_on_hosts(Loader) if "name" in vars(cls)]


def test_every_loader_with_a_name_is_listed_under_it():
    listed = {cls: name for name, cls in LOADERS.items()}
    assert {cls: cls.name for cls in NAMED} == listed, "list each class, once, in boot/detect.py"


@pytest.mark.parametrize("loader", NAMED)
def test_a_loader_detects_itself(loader):
    assert "is_in_use" in vars(loader), "define `is_in_use` in the class itself"


@pytest.mark.parametrize("loader", NAMED)
def test_a_loader_has_a_trial_or_says_why_not(loader):
    assert loader.menu or loader.no_trial, "set `menu`, or give the reason in `no_trial`"
