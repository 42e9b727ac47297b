# SPDX-License-Identifier: GPL-3.0-or-later
"""A program from the distribution's packages. A host that cannot install it is tuned without it.

Item: `name` (the program), and `packages`, the names for each of `apt-get`, `dnf`, `yum` and `zypper`.
"""

from __future__ import annotations

from ..change.resource import CHANGED, OK, Outcome, Resource, Stage
from ..errors import EpycError, NotApplicable

_INSTALL = {
    "apt-get": ["apt-get", "install", "-y", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=120"],
    "dnf": ["dnf", "install", "-y"],
    "yum": ["yum", "install", "-y"],
    "zypper": ["zypper", "--non-interactive", "install", "--no-recommends"],
}


class Package(Resource):
    stage = Stage.PACKAGES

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
        if not self.host.runs_commands:
            self.host.skip(command)
            raise NotApplicable("packages are not installed on a sysroot")
        # One attempt for each boot, so that a host without repositories settles.
        if self.ledger.get("failed_in") == self.host.boot_id():
            raise NotApplicable(self.ledger["failure"])
        if not self.run.dry:
            self._attempt(manager, command, packages[manager])
        return Outcome(CHANGED, "installed", "missing", "the package was removed", changed=True)

    def _attempt(self, manager: str, command: list[str], names: list[str]) -> None:
        self.ledger.setdefault("installed", [name for name in names if not self._is_installed(name)])
        self.run.save()
        try:
            try:
                self.host.run(command)
            except EpycError:
                if manager != "apt-get":
                    raise
                self.host.run(["apt-get", "update"])
                self.host.run(command)
            if not self.host.which(self.name):
                raise EpycError(f"{' '.join(names)} does not provide it")
        except EpycError as error:
            failure = f"{self.name} could not be installed: {error}"
            self.ledger.update(failed_in=self.host.boot_id(), failure=failure)
            self.run.warnings.append(failure)
            raise NotApplicable(failure) from None

    def _remove(self) -> Outcome:
        names = [name for name in self.ledger.get("installed", []) if self._is_installed(name)]
        if not names:
            return Outcome(OK)
        if not self.run.dry:
            # Unlike the package managers, dpkg and rpm refuse when something else has come to need the package.
            try:
                self.host.run(["dpkg", "--purge", *names] if self.host.which("dpkg") else ["rpm", "--erase", *names])
            except EpycError as error:
                raise NotApplicable(f"{' '.join(names)} stays installed: {error}") from None
        return Outcome(CHANGED, "removed", "installed", changed=True)

    def _is_installed(self, name: str) -> bool:
        done = self.host.query(["dpkg-query", "--show", "--showformat=${db:Status-Status}", name])
        if done is not None:
            return done.out == "installed"
        done = self.host.query(["rpm", "--query", name])
        return done is not None and not done.rc


RESOURCE = Package
