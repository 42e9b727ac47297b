# SPDX-License-Identifier: GPL-3.0-or-later
"""Nova refuses to start beside an instance for which it has no set (`_validate_pinning_configuration`)."""

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import report_files
from tests.support.site import Site, planner


@pytest.mark.parametrize(
    ("settings", "stopped_by"),
    [
        ({}, ["an unpinned instance"]),
        ({"guest_mode": "shared"}, ["a pinned instance"]),
        ({"guests": [{"name": "db", "vcpus": 2, "memory": "1G"}]}, []),
    ],
)
def test_a_single_set_is_warned_of_in_the_file_and_in_the_plan_of_a_host_with_nova(simulated, settings, stopped_by):
    def said(text):
        return [kind for kind in ("an unpinned instance", "a pinned instance") if kind in text]

    site = Site(simulated())
    lines = report_files(planner(site.facts(), **settings))["nova.conf"].splitlines()
    assert said(" ".join(line for line in lines if line.startswith("#"))) == stopped_by
    assert said(" ".join(site.plan(**settings)["notes"])) == []
    site.write("/usr/lib/systemd/system/nova-compute.service", "[Service]\n")
    assert said(" ".join(site.plan(**settings)["notes"])) == stopped_by
