# SPDX-License-Identifier: GPL-3.0-or-later
"""How kubelet is started on this host, and what it is told: by flags, a file and drop-ins, or by k3s and RKE2."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import systemd
from ..host import Host

# Sorted last, both among kubelet's drop-ins and among its unit's.
OUR_NAME = "zz-epyc.conf"
# For a kubelet that has no folder of drop-ins.
OUR_FOLDER = "/etc/epyc/kubelet.conf.d"
# Each unit, with the distribution that embeds kubelet in it.
_UNITS = {"kubelet": "", "k3s": "k3s", "k3s-agent": "k3s", "rke2-server": "rke2", "rke2-agent": "rke2"}
_KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
_CHECKPOINTS = ("cpu_manager_state", "memory_manager_state")
# The key, and all that is indented or listed beneath it.
_KUBELET_ARG = re.compile(r"""^["']?kubelet-arg(\+?)["']?[ \t]*:(.*(?:\n(?:[ \t#-].*|\r?$))*)""", re.MULTILINE)
_ARGUMENT = re.compile(r"""(?<![\w=/.-])(?:--)?([a-z][a-z-]*)=([^\s"'\]]*)""")
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")


class Setup(NamedTuple):
    unit: str | None
    # `k3s` or `rke2`; empty for kubelet itself.
    embedded_in: str
    # The unit's own command as written, if that is kubelet and no wrapper.
    command: str
    # By name, without dashes. They override every file.
    flags: dict[str, str]
    # The configuration files but ours, in the order in which they are merged.
    files: list[str]
    # Where kubelet reads drop-ins without our help.
    folder: str | None

    @property
    def drop_in(self) -> str:
        return f"{self.folder or OUR_FOLDER}/{OUR_NAME}"

    @property
    def checkpoints(self) -> list[str]:
        return [posixpath.join(self.flags.get("root-dir") or "/var/lib/kubelet", name) for name in _CHECKPOINTS]


def find(host: Host, argv: Sequence[str] = ()) -> Setup:
    """`argv` is the running kubelet's. It counts only where the unit does not say how kubelet starts next time."""
    units = [f"{name}.service" for name in _UNITS]
    units = [unit for unit in units if systemd.unit_file(host, unit) and not systemd.is_masked(host, unit)]
    units.sort(key=lambda unit: (not systemd.is_active(host, unit), not systemd.enabling_links(host, unit)))
    unit = units[0] if units else None
    command, words = _command(host, unit) if unit else ("", [])
    configured = (name for name in ("k3s", "rke2") if host.exists(f"/etc/rancher/{name}/config.yaml"))
    if product := _UNITS[unit.removesuffix(".service")] if unit else next(configured, ""):
        return _embedded(host, unit, product, words)
    is_direct = bool(words) and posixpath.basename(words[0]) == "kubelet"
    flags = dict(_flags(words if is_direct else argv))
    files = [flags["config"]] if flags.get("config") else [] if argv else [_KUBEADM_CONFIG]
    folder = flags.get("config-dir", "").rstrip("/") or None
    return Setup(unit, "", command if is_direct else "", flags, files + _drop_ins(host, folder), folder)


def value_of(host: Host, paths: Sequence[str], key: str, under: str = "") -> tuple[str, str]:
    """A plain value from the last of these files that sets it, and that file. kubelet reads YAML and JSON alike."""
    pattern = rf"""^[^#\n]*?(?<![\w.]){re.escape(key)}["']?[ \t]*:[ \t]*("[^"\n]*"|'[^'\n]*'|[^#\n}}]*)"""
    texts = {path: _beneath(host.value(path) or "", under) if under else host.value(path) or "" for path in paths}
    found = [(text, path) for path in paths for text in re.findall(pattern, texts[path], re.MULTILINE)]
    text, path = found[-1] if found else ("", "")
    text = re.split(r",\s*[A-Za-z]", text)[0].strip().strip("\"'")
    return "" if text.rstrip(",") in ("null", "~") else text, path


def _beneath(text: str, key: str) -> str:
    """A mapping's entries: in braces, or indented further than its key."""
    start = rf"""(?<![\w.]){key}["']?[ \t]*:"""
    braced = re.findall(rf"^[^#\n]*?{start}\s*\{{([^}}]*)", text, re.MULTILINE)
    indented = re.findall(
        rf"""^( *)["']?{start}[^{{\n]*\n((?:(?:\1[ \t].*|[ \t\r]*(?:#.*)?)(?:\n|\Z))*)""", text, re.MULTILINE
    )
    return "\n".join([*(entries.replace(",", "\n") for entries in braced), *(entries for _, entries in indented)])


def _embedded(host: Host, unit: str | None, product: str, words: list[str]) -> Setup:
    given = _flags(words)
    config = dict(given).get("config") or f"/etc/rancher/{product}/config.yaml"
    configs = [config, *host.glob(f"{config}.d/*.y*ml")]
    arguments = ""
    for path in configs:
        for adds, text in _KUBELET_ARG.findall(host.value(path) or ""):
            arguments = (arguments if adds else "") + " " + re.sub(r"#.*", "", text)
    arguments += " ".join(["", *(value for name, value in given if name == "kubelet-arg")])
    data = dict(given).get("data-dir") or value_of(host, configs, "data-dir")[0] or f"/var/lib/rancher/{product}"
    flags = {"kubeconfig": f"{data}/agent/kubelet.kubeconfig"}
    flags.update((name, value.rstrip(",")) for name, value in _ARGUMENT.findall(arguments))
    folder = f"{data}/agent/etc/kubelet.conf.d"
    # At each start it copies the operator's file and folder in among its own, under names that start with 10 and 20.
    copies = [flags["config"]] if flags.get("config") else []
    copies += _drop_ins(host, flags.get("config-dir"))
    own = [path for path in _drop_ins(host, folder) if not (flags.get("config") and path.endswith("-cli-config.conf"))]
    before = [path for path in own if posixpath.basename(path) < "10"]
    files = [*before, *copies, *own[len(before) :]]
    return Setup(unit, product, "", flags, files, folder if host.is_dir(folder) else None)


def _drop_ins(host: Host, folder: str | None) -> list[str]:
    return [path for path in systemd.drop_ins(host, [folder] if folder else []) if posixpath.basename(path) != OUR_NAME]


def _flags(argv: Sequence[str]) -> list[tuple[str, str]]:
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [(word[2:].replace("_", "-"), value) for word, value in zip(words, words[1:]) if word.startswith("--")]


def _command(host: Host, unit: str) -> tuple[str, list[str]]:
    """ExecStart without our own drop-in: as written, and as words with the unit's variables filled in."""
    texts = [text for path, text in systemd.definition(host, unit).items() if posixpath.basename(path) != OUR_NAME]
    # A backslash joins the next line that is no comment, also an empty one.
    texts = [re.sub(r"\\\r?\n[ \t]*", " ", re.sub(r"(?m)^[ \t]*[#;].*\n", "", f"{text}\n")) for text in texts]
    pairs = [word for line in systemd.assigned(texts, "Environment") for word in _words(line)]
    for path in systemd.assigned(texts, "EnvironmentFile"):
        content = (host.value(path.lstrip("-")) or "").replace("\\\n", " ")
        pairs += [" ".join(_words(line)) for line in re.findall(r"""(?m)^\w+=(?:"[^"]*"|.*)""", content)]
    variables = dict(pair.partition("=")[::2] for pair in pairs)
    command = ["", *systemd.assigned(texts, "ExecStart")][-1]
    return command, _words(_VARIABLE.sub(lambda match: variables.get(match[1] or match[2], ""), command))


def _words(text: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(text)
    return text.split()
