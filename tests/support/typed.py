# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds stored JSON against the types that the code declares for it."""

import types
import typing
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from typing_extensions import NotRequired, ReadOnly, get_type_hints, is_typeddict

# Hosts have no typing_extensions, so the code imports these for the type checker only.
_QUALIFIERS = {"NotRequired": NotRequired, "ReadOnly": ReadOnly}


class StoredTypes(NamedTuple):
    item: Any
    ledger: Any


def stored_types(resource):
    """The types of a class of resource. The ledger of a ValueResource also has its originals, by part."""
    given = {}
    for cls in resource.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            if get_origin(base) not in (None, typing.Generic):
                for variable, value in zip(get_origin(base).__parameters__, get_args(base), strict=True):
                    given.setdefault(variable.__name__, value)
    fields = _fields(given["LedgerT"])
    if original := given.get("ValueT"):
        fields["originals"] = (dict[str, original], False)
    return StoredTypes(given["ItemT"], fields)


def _fields(declared):
    """Each key's type, and whether the key must be there."""
    plain = get_type_hints(declared, localns=_QUALIFIERS)
    whole = get_type_hints(declared, localns=_QUALIFIERS, include_extras=True)
    required = {key for key in declared.__required_keys__ if get_origin(whole[key]) is not NotRequired}
    return {key: (hint, key in required) for key, hint in plain.items()}


def misfits(value, declared, where):
    """Each unknown key, missing key and value of another type."""
    origin, args = get_origin(declared), get_args(declared)
    if origin in (Union, types.UnionType):
        each = [misfits(value, one, where) for one in args]
        return [misfit for found in each for misfit in found] if all(each) else []
    if isinstance(value, dict) and (is_typeddict(declared) or isinstance(declared, dict)):
        fields = declared if isinstance(declared, dict) else _fields(declared)
        found = [f"{where} has the unknown key {key}" for key in value if key not in fields]
        for key, (hint, is_required) in fields.items():
            if key in value:
                found += misfits(value[key], hint, f"{where}.{key}")
            elif is_required:
                found.append(f"{where} lacks {key}")
        return found
    if origin in (dict, list) and isinstance(value, origin):
        parts = value.items() if origin is dict else enumerate(value)
        return [misfit for key, part in parts for misfit in misfits(part, args[-1], f"{where}.{key}")]
    fits = value in args if origin is Literal else declared in (object, Any) or type(value) is declared
    return [] if fits else [f"{where} is {value!r}"]
