# SPDX-License-Identifier: GPL-3.0-or-later
"""What the scenarios of the shipped hooks share."""

import json
import time

from tools.testhosts.play import play


def until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(1)


def hook_play(folder, name):
    """A playbook that runs one shipped hook, such as `slurm_undrain`, as the manual does."""
    task = {"ansible.builtin.include_role": {"name": "ccx.epyc.reboot", "tasks_from": f"hooks/{name}"}}
    path = folder / f"{name}.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    return path


def run_hook(guest, name, must_pass=True, **variables):
    return play(guest, hook_play(guest.directory, name), variables, must_pass=must_pass)
