# SPDX-License-Identifier: GPL-3.0-or-later
"""Earlier releases, taken from the repository's history."""

import subprocess

import pytest

from tests.support.site import CHECKOUT

RELEASE_1_0 = "318299e4b6af6bcf1f0bcae7106449971af1906d"


def install_release(commit, folder, *more):
    """Gives a value for ANSIBLE_COLLECTIONS_PATH. `more` names further folders of the repository."""
    parts = ["meta", "playbooks", "plugins", "roles", *more]
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", commit, *parts], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {commit}")
    target = folder / "ansible_collections/ccx/epyc"
    target.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    return folder
