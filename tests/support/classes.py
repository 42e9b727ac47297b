# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds classes by their files, so that one which nothing imports is found too."""

import importlib
from pathlib import Path

_PACKAGE = "ansible_collections.ccx.epyc.plugins.module_utils"
_FOLDER = Path(__file__).parents[2] / "plugins/module_utils"


def subclasses_on_hosts(base):
    found = []
    for path in sorted(_FOLDER.rglob("[!_]*.py")):
        module = importlib.import_module(".".join([_PACKAGE, *path.relative_to(_FOLDER).with_suffix("").parts]))
        classes = (value for value in vars(module).values() if getattr(value, "__module__", "") == module.__name__)
        found += [cls for cls in classes if base in getattr(cls, "__mro__", ())[1:]]
    return found
