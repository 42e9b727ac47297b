# SPDX-License-Identifier: GPL-3.0-or-later
"""CPU set filters. Each is documented in the YAML file of its name."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ..module_utils import cpuset
from ..module_utils.errors import EpycError


def cpu_list(cpus: object, *, last: int | None = None) -> str:
    return cpuset.to_list(cpuset.parse(cpus, last))


def cpu_mask(cpus: object, *, last: int | None = None) -> str:
    return cpuset.to_mask(cpuset.parse(cpus, last))


def cpu_ids(cpus: object, *, last: int | None = None) -> list[int]:
    return sorted(cpuset.parse(cpus, last))


def cpu_count(cpus: object, *, last: int | None = None) -> int:
    return len(cpuset.parse(cpus, last))


def cpu_union(cpus: object, *others: object, last: int | None = None) -> str:
    return cpuset.to_list(cpuset.parse(cpus, last).union(*(cpuset.parse(other, last) for other in others)))


def cpu_difference(cpus: object, *others: object, last: int | None = None) -> str:
    return cpuset.to_list(cpuset.parse(cpus, last).difference(*(cpuset.parse(other, last) for other in others)))


def cpu_intersection(cpus: object, *others: object, last: int | None = None) -> str:
    return cpuset.to_list(cpuset.parse(cpus, last).intersection(*(cpuset.parse(other, last) for other in others)))


def cpu_from_mask(mask: object) -> str:
    if not isinstance(mask, str):
        raise EpycError(f"{mask!r} is not text, so its hex digits are lost; put the mask in quotes")
    return cpuset.to_list(cpuset.from_mask(mask))


def _as_filter(function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def call(*arguments: object, **options: Any) -> object:
        for argument in (*arguments, *options.values()):
            if isinstance(argument, Undefined):
                # Before 2.19, Ansible hands these in. Jinja's own error names the variable.
                argument._fail_with_undefined_error()
        if not str(options.get("last", 0)).isdecimal():
            raise AnsibleFilterError(f"{function.__name__}: last is {options['last']!r}; give a CPU number")
        try:
            return function(*arguments, **options)
        except EpycError as error:
            raise AnsibleFilterError(f"{function.__name__}: {error}") from None

    return call


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        functions = (cpu_list, cpu_mask, cpu_ids, cpu_count, cpu_union, cpu_difference, cpu_intersection, cpu_from_mask)
        return {function.__name__: _as_filter(function) for function in functions}
