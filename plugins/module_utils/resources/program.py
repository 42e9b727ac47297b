# SPDX-License-Identifier: GPL-3.0-or-later
"""The zipapp that our units run: this very code, packed from where it was imported."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from functools import cache
from typing import Any, Literal

from .. import errors
from ..record.model import Item, Ledger
from .file import Content, OneFile

_ENTRY = "cli"
_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
_MAIN = f"import sys\n\nfrom epyc.{_ENTRY} import main\n\nsys.exit(main(sys.argv[1:]))\n"


class ProgramItem(Item):
    """Its name is the path."""

    kind: Literal["program"]


class Program(OneFile[ProgramItem, Ledger]):
    kind = "program"
    # It reads the record, so it must be of the release that last wrote that.
    in_every_run = True
    cause = "another release of ccx.epyc installed it, or it was removed"

    def wanted(self) -> dict[str, Content | None]:
        return {self.name: {"content": build().decode("utf-8", "surrogateescape"), "mode": 0o644}}


@cache
def build() -> bytes:
    """The same sources give the same bytes on every Python: names are sorted, and nothing is dated or compressed."""
    files = {f"epyc/{name}.py": source for name, source in _sources().items()}
    files.update({f"{posixpath.dirname(name)}/__init__.py": b"" for name in list(files)})
    files["__main__.py"] = _MAIN.encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name in sorted(files):
            writer.writestr(zipfile.ZipInfo(name), files[name])
    return archive.getvalue()


def _sources() -> dict[str, bytes]:
    """The entry point and all that it imports, by path without `.py`."""
    found: dict[str, bytes] = {}
    seen, waiting = {_ENTRY}, [_ENTRY]
    while waiting:
        name = waiting.pop()
        source = _source(name)
        if source is None:
            continue
        found[name] = source
        for dots, module, in_brackets, on_line in _IMPORT.findall(source.decode()):
            base = name.split("/")[: -len(dots)] + [part for part in module.split(".") if part]
            members = [member.split()[0] for member in (in_brackets or on_line).split(",") if member.strip()]
            candidates = {"/".join(base), *("/".join([*base, member]) for member in members)} - seen
            seen |= candidates
            waiting += candidates
    if _ENTRY not in found:
        raise errors.EpycError("the boot program's sources did not reach the host")
    return found


def _source(name: str) -> bytes | None:
    # The loader reads from a checkout and from inside Ansible's payload alike.
    loader: Any = errors.__loader__
    try:
        source: bytes | None = loader.get_data(f"{posixpath.dirname(errors.__file__)}/{name}.py")
    except OSError:
        return None
    return source
