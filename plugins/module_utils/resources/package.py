# SPDX-License-Identifier: GPL-3.0-or-later
"""A program from the distribution's packages. A host that cannot install it is tuned without it."""

from __future__ import annotations

import re
from typing import Literal

from ..errors import EpycError, NotApplicable
from ..outcome import CHANGED, OK, Outcome
from ..record.model import Item, Ledger
from .base import Resource, Stage

_INSTALL = {
    "apt-get": ["apt-get", "install", "-y", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=120"],
    "dnf": ["dnf", "install", "-y"],
    "yum": ["yum", "install", "-y"],
    "zypper": ["zypper", "--non-interactive", "install", "--no-recommends"],
}


class PackageItem(Item):
    """Its name is the program's."""

    kind: Literal["package"]
    # The packages for each of `apt-get`, `dnf`, `yum` and `zypper`.
    packages: dict[str, list[str]]


class PackageLedger(Ledger, total=False):
    # The packages that we asked for and were not there before, and all that came in with them.
    installed: list[str]
    dependencies: list[str]
    # The boot in which installing failed, and why.
    failed_in: str
    failure: str


class Package(Resource[PackageItem, PackageLedger]):
    kind = "package"
    stage = Stage.PACKAGES
    affects_others = True

    def converge(self) -> list[Outcome]:
        return [self._install() if self.items else self._remove()]

    def _install(self) -> Outcome:
        if self.host.which(self.name):
            return Outcome(OK, "installed", "installed")
        if self.host.exists("/run/ostree-booted"):
            raise NotApplicable(f"{self.name} is not installed, and on an image-based host it belongs in the image")
        packages = self.items[-1]["packages"]
        manager = next((name for name in _INSTALL if name in packages and self.host.which(name)), None)
        if manager is None:
            raise NotApplicable(f"{self.name} is not installed, and no known package manager is")
        command = [*_INSTALL[manager], *packages[manager]]
        self.host.require_commands(command, "packages are not installed on a sysroot")
        # One attempt for each boot, so that a host without repositories settles.
        if self.ledger.get("failed_in") == self.host.boot_id():
            raise NotApplicable(self.ledger["failure"])
        if not self.run.dry:
            self._attempt(manager, command, packages[manager])
        return Outcome(CHANGED, "installed", "missing", "the package was removed", changed=True)

    def _attempt(self, manager: str, command: list[str], names: list[str]) -> None:
        before = self._installed()
        self.ledger.setdefault("installed", [name for name in names if name not in before])
        self.run.save()
        try:
            try:
                self.host.run(command)
            except EpycError:
                if manager != "apt-get":
                    raise
                self.host.run(["apt-get", "update"])
                self.host.run(command)
            self.ledger["dependencies"] = sorted({*self.ledger.get("dependencies", []), *self._installed() - before})
            if not self.host.which(self.name):
                raise EpycError(f"{' '.join(names)} does not provide it")
        except EpycError as error:
            failure = f"{self.name} could not be installed: {error}"
            self.ledger.update({"failed_in": self.host.boot_id(), "failure": failure})
            self.run.warnings.append(failure)
            raise NotApplicable(failure) from None

    def _remove(self) -> Outcome:
        names = sorted(self._installed().intersection(self.ledger["installed"])) if self.ledger.get("installed") else []
        if not names:
            return Outcome(OK)
        if not self.run.dry:
            unneeded_before = self._unneeded()
            self._erase(names)
            # Only what came with the package and is needed by nothing goes. Release 1.0.0 did not record what came.
            orphans, came_along = self._unneeded() - unneeded_before, set(self.ledger.get("dependencies", []))
            if orphans & came_along:
                self._erase(sorted(orphans & came_along))
            if staying := sorted((orphans | came_along) & self._installed()):
                self.run.left.append(f"{' '.join(staying)}, which came with {' '.join(names)}, stays installed")
        return Outcome(CHANGED, "removed", "installed", changed=True)

    def _erase(self, names: list[str]) -> None:
        # Unlike the package managers, dpkg and rpm refuse when something else has come to need a package.
        try:
            self.host.run(["dpkg", "--purge", *names] if self.host.which("dpkg") else ["rpm", "--erase", *names])
        except EpycError as error:
            raise NotApplicable(f"{' '.join(names)} stays installed: {error}") from None

    def _installed(self) -> set[str]:
        if done := self.host.query(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]):
            return set(re.findall(r"^installed (\S+)", done.out, re.MULTILINE))
        done = self.host.query(["rpm", "--query", "--all", "--queryformat=%{NAME}\n"])
        return set(done.out.split()) if done else set()

    def _unneeded(self) -> set[str]:
        """What apt installed as a dependency and would now remove. It is not asked of other package managers."""
        done = self.host.query(["apt-get", "--simulate", "autoremove"])
        return set(re.findall(r"^Remv ([^\s:]+)", done.out, re.MULTILINE)) if done else set()
