# SPDX-License-Identifier: GPL-3.0-or-later
"""`HOST.json` and the files beside it, under `epyc_report_dir` on the controller."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from ..module_utils.errors import EpycError
from ..module_utils.host import Host

FORMAT = 1


def stem(host: str) -> str:
    """An inventory name as one file name: it may hold slashes, or be `..`."""
    name = quote(host, safe=":@+,=")
    return name if name.strip(".") else name.replace(".", "%2E")


def path_of(report_dir: Path, host: str) -> Path:
    return report_dir / f"{stem(host)}.json"


def read(path: Path) -> dict[str, Any]:
    """Empty where there is no file, or none that is whole: it can always be written again."""
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    if not isinstance(data, dict):
        return {}
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise EpycError(f"{path} has format {data['format']}, from a newer ccx.epyc; move it, or set epyc_report_dir")
    return data


def write(
    report_dir: Path,
    host: str,
    facts: Mapping[str, Any],
    plan: Mapping[str, Any],
    files: Mapping[str, str] | None = None,
    **sections: Any,
) -> Path:
    """Replace the facts, the plan and the given sections. With `files`, those of an earlier plan are removed."""
    path, folder = path_of(report_dir, host), report_dir / stem(host)
    old = read(path)
    if old.get("plan") != plan:
        old.pop("verify", None)
    if files is not None:
        for name in _written(folder, old.get("files")) - files.keys():
            (folder / name).unlink(missing_ok=True)
        for name, text in files.items():
            write_text(folder / name, text)
        sections["files"] = sorted(files)
    facts = {name: value for name, value in facts.items() if name != "stamp"}
    return _save(path, host, {**old, "facts": facts, "plan": plan, **sections})


def _written(folder: Path, listed: object) -> set[str]:
    """The entries of a stored list that name files inside the folder. It may have been edited to hold anything."""
    paths = {
        name: PurePosixPath(name) for name in (listed if isinstance(listed, list) else []) if isinstance(name, str)
    }
    inside = (name for name, path in paths.items() if not path.is_absolute() and ".." not in path.parts)
    return {name for name in inside if os.path.isfile(folder / name)}


def amend(report_dir: Path, host: str, **sections: Any) -> Path:
    """Replace the given sections alone, as for a host that gave no facts."""
    path = path_of(report_dir, host)
    return _save(path, host, {**read(path), **sections})


def _save(path: Path, host: str, data: Mapping[str, Any]) -> Path:
    write_text(path, json.dumps({**data, "format": FORMAT, "host": host}, indent=1) + "\n")
    return path


def write_text(path: Path, text: str) -> None:
    host = Host()
    if host.read(str(path)) != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        host.replace(str(path), text)
