# SPDX-License-Identifier: GPL-3.0-or-later
import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.bios.advice import advised_nps, size_of
from tests.support.layouts import layout
from tests.support.site import settings

# Under NPS4 each of its 8 nodes has 16 cores and 32G.
ROME = size_of(layout(generation="rome", sockets=2, ccxs=16, cores_per_ccx=4, memory_gb=256))


@pytest.mark.parametrize(
    ("profile", "nps"),
    {"throughput": 1, "database": 1, "hpc": 4, "storage": 4, "latency": 4, "consolidation": 1, "kubernetes": 1}.items(),
)
def test_each_profiles_advice(profile, nps):
    assert advised_nps(settings(profile=profile), None) == (nps, f"profile {profile}")


@pytest.mark.parametrize("profile", ["none", "virtualization"])
def test_no_advice_without_a_profile_or_guests(profile):
    assert advised_nps(settings(profile=profile), ROME) is None


@pytest.mark.parametrize(
    ("count", "vcpus", "memory", "nps"),
    [(1, 240, "200G", 1), (4, 56, "50G", 1), (10, 24, "20G", 1), (1, 2, "40G", 1), (6, 24, "20G", 4), (30, 8, "6G", 4)],
)
def test_virtualization_advises_nps4_only_if_every_guest_lies_within_a_node(count, vcpus, memory, nps):
    guests = [{"name": "vm", "vcpus": vcpus, "memory": memory, "count": count}]
    assert advised_nps(settings(profile="virtualization", guests=guests), ROME).nps == nps


def test_a_sites_profile_may_give_its_own_advice():
    own = {"mine": {"extends": "hpc", "advised_nps": 2}}
    assert advised_nps(settings(profile="mine", profiles=own), ROME).nps == 2
