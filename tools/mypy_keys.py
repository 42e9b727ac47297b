# SPDX-License-Identifier: GPL-3.0-or-later
"""A mypy plugin. mypy refuses `item["valeu"]` of a TypedDict, but not `item.get("valeu")`."""

from __future__ import annotations

from collections.abc import Callable

from mypy.errorcodes import TYPEDDICT_ITEM
from mypy.nodes import StrExpr
from mypy.plugin import MethodContext, Plugin
from mypy.plugins.default import DefaultPlugin
from mypy.types import Type, TypedDictType


class KnownKeys(Plugin):
    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if not fullname.endswith(".get"):
            return None
        # Only the first plugin with a hook is called, and mypy's own gives `get` its type.
        usual = DefaultPlugin(self.options).get_method_hook(fullname)

        def check(call: MethodContext) -> Type:
            key = call.args[0][0] if call.args and call.args[0] else None
            if isinstance(call.type, TypedDictType) and isinstance(key, StrExpr) and key.value not in call.type.items:
                call.api.fail(f'{call.type} has no key "{key.value}"', key, code=TYPEDDICT_ITEM)
            return usual(call) if usual else call.default_return_type

        return check


def plugin(version: str) -> type[Plugin]:
    return KnownKeys
