# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns a role's plan into what travels to the host."""

from __future__ import annotations

from typing import cast

from ..module_utils.change.request import RoleRequest, Wanted
from ..module_utils.cpuset import to_list
from ..module_utils.record.model import Item
from ..module_utils.resources.file import FileItem
from .planning.items import TemplateItem
from .planning.planner import Planner, Subject
from .rendering import render
from .roles.planners import plan_role
from .settings.setting import Keyword


def role_request(planner: Planner, role: str) -> RoleRequest:
    """It asks nothing of what is refused. Call `planner.require_no_refusal` before applying it."""
    plan = plan_role(planner, role)
    if plan is None:
        return RoleRequest(wanted={}, absent=[], prune=False)
    return RoleRequest(
        wanted={
            name: Wanted(items=list(map(rendered, subject.items)), per_layout=subject.per_layout, memo=subject.memo)
            for name, subject in plan.items()
            if isinstance(subject, Subject) and subject.items
        },
        absent=[
            name
            for name, subject in plan.items()
            if subject is Keyword.ABSENT or (isinstance(subject, Subject) and not subject.items)
        ],
        unmanaged=[name for name, subject in plan.items() if subject is Keyword.UNMANAGED],
        prune=planner.prunes,
        going_offline=to_list(planner.layout.going_offline),
    )


def rendered(item: Item) -> Item:
    if item["kind"] != "template":
        return item
    file = cast(TemplateItem, item)
    content = render(file["template"], **file["values"])
    return FileItem(kind="file", name=file["name"], mode=file["mode"], then=file["then"], content=content)
