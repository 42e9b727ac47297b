# SPDX-License-Identifier: GPL-3.0-or-later
"""Where Docker puts its containers, by its own configuration. The daemon does not tell."""

from __future__ import annotations

import json
import re
from typing import Any

from .. import cgroups, systemd
from ..errors import Rejected
from ..host import Host
from .model import Docker

UNIT = "docker.service"
PARENT = "cgroup-parent"
_CONFIG = "/etc/docker/daemon.json"
_DRIVER = r"native\.cgroupdriver"


def read_docker(host: Host) -> Docker:
    if not systemd.unit_file(host, UNIT):
        fault = f"Docker runs without {UNIT}, as a snap or a rootless daemon does"
        return Docker(config=_CONFIG, parent="", parent_file=None, by_systemd=True, fault=fault)
    texts = _command_line_files(host)
    path, fault = _option(texts, "--config-file")[0] or _CONFIG, ""
    try:
        config = parse_config(path, host.read(path))
    except (Rejected, OSError) as error:
        config, fault = {}, str(error)
    parent, parent_file = _option(texts, f"--{PARENT}")
    if parent_file is None and config.get(PARENT):
        parent, parent_file = str(config[PARENT]), path
    driver = _option({**texts, path: json.dumps(config.get("exec-opts"))}, _DRIVER)[0]
    return Docker(config=path, parent=parent, parent_file=parent_file, by_systemd=driver != "cgroupfs", fault=fault)


def parse_config(path: str, text: str | None) -> dict[str, Any]:
    """As dockerd reads it: the file may be missing or empty, or start with a byte order mark."""
    try:
        config = json.loads((text or "").lstrip("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Rejected(f"{path} is not valid JSON ({error})") from None
    if not isinstance(config, dict):
        raise Rejected(f"{path} does not hold a JSON object")
    return config


def containers_in_system_slice(host: Host) -> list[str]:
    """Their cgroups."""
    return cgroups.populated(host, ("system.slice/docker-*.scope",))


def _command_line_files(host: Host) -> dict[str, str]:
    texts = systemd.definition(host, UNIT)
    named = (path.lstrip("-") for path in systemd.assigned(texts.values(), "EnvironmentFile"))
    return {**texts, **{path: host.value(path) or "" for path in named if path.startswith("/")}}


def _option(texts: dict[str, str], name: str) -> tuple[str, str | None]:
    """An option's last value, and the file that has it."""
    pattern = re.compile(rf"""^(?!\s*[#;]).*{name}[= ]+["']?([^\s"']*)""", re.MULTILINE)
    found = [(value, path) for path, text in texts.items() for value in pattern.findall(text)]
    return found[-1] if found else ("", None)
