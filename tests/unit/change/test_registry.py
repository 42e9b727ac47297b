# SPDX-License-Identifier: GPL-3.0-or-later
"""A kind of resource that is not registered would fail only in a user's run."""

from ansible_collections.ccx.epyc.plugins.module_utils.change.registry import KINDS
from ansible_collections.ccx.epyc.plugins.module_utils.resources.base import Resource
from tests.support.classes import subclasses_on_hosts


def test_every_resource_with_a_kind_is_registered_under_it():
    declared = {cls: cls.kind for cls in subclasses_on_hosts(Resource) if "kind" in vars(cls)}
    assert declared == {cls: kind for kind, cls in KINDS.items()}, "list each class, once, in change/registry.py"
