# SPDX-License-Identifier: GPL-3.0-or-later
"""Guests for the long scenarios. Serial and Ansible logs stay in .cache/guests/MODULE/NAME/."""

import shutil

import pytest

from tools.testhosts.guest import Guest
from tools.testhosts.system import GUESTS


@pytest.fixture(scope="module")
def boot(request):
    """boot(recipe, machine, name) starts a guest that lasts for the module, so its tests can share the boots."""
    guests = []

    def start(recipe="base", machine=None, name="guest", wait=True):
        guest = Guest(name, GUESTS / request.path.stem / name)
        guest.stop()
        shutil.rmtree(guest.directory, ignore_errors=True)
        guests.append(guest)
        guest.start(recipe, machine)
        if wait:
            guest.wait()
        return guest

    yield start
    for guest in guests:
        guest.stop()
