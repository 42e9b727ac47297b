# SPDX-License-Identifier: GPL-3.0-or-later
"""Revert removes a package that we installed, and never one that was there before."""

from pathlib import Path

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.module_utils.service import change
from tests.support.live import LiveSysroot
from tests.support.rebooting import Killed

MANAGERS = ("apt-get", "dnf", "yum", "zypper")
OPTIONS = {"-y", "--non-interactive", "--no-recommends", "--no-install-recommends", "--no-remove", "-o"}


class System(LiveSysroot):
    """The package `tool` has the program and needs `libtool`. The item also asks for `tool-data`."""

    def __init__(self, root, manager="apt-get", installed=()):
        super().__init__(str(root))
        self.manager, self.installed, self.commands = manager, set(installed), []
        # Packages that apt takes for dependencies, and what each coming installation raises.
        self.automatic, self.faults = set(), []
        self.eraser = ["dpkg", "--purge"] if manager == "apt-get" else ["rpm", "--erase"]
        self.boot("first")

    def boot(self, name):
        folder = Path(self.root, "proc/sys/kernel/random")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "boot_id").write_text(name)

    def which(self, name):
        programs = {self.manager, self.eraser[0], *self.installed & {"tool"}}
        return f"/usr/bin/{name}" if name in programs else None

    def query(self, argv, timeout=60, stdin=""):
        if self.manager != "apt-get":
            is_list = argv == ["rpm", "--query", "--all", "--queryformat=%{NAME}\n"]
            return Completed(0, "".join(f"{name}\n" for name in self.installed), "") if is_list else None
        if argv == ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]:
            return Completed(0, "not-installed tool\n" + "".join(f"installed {name}\n" for name in self.installed), "")
        if argv == ["apt-get", "--simulate", "autoremove"]:
            orphans = self.automatic & self.installed - ({"libtool"} if "tool" in self.installed else set())
            return Completed(0, "Reading...\n" + "".join(f"Remv {name}:amd64 [1.0]\n" for name in orphans), "")
        return None

    def run(self, argv, timeout=600, stdin=""):
        self.commands.append(argv)
        if argv[:2] == self.eraser:
            self.installed -= set(argv[2:])
        elif argv != ["apt-get", "update"]:
            words = [word for word in argv if word not in OPTIONS and not word.startswith("DPkg::")]
            assert words == [self.manager, "install", "tool", "tool-data"]
            fault = self.faults.pop(0) if self.faults else None
            if isinstance(fault, EpycError):
                raise fault
            self.automatic |= {"libtool"} - self.installed
            self.installed |= {"tool", "tool-data", "libtool"}
            if fault:
                raise fault
        return Completed(0, "", "")

    def ask(self, request, check):
        result = change(self, {"request": {"cpupower": request}}, check, with_diff=False)
        assert not result.get("failed"), result
        return result

    def install(self, check=False):
        item = {"kind": "package", "name": "tool", "packages": {name: ["tool", "tool-data"] for name in MANAGERS}}
        return self.ask({"wanted": {"tool": {"items": [item], "per_layout": False, "memo": None}}}, check)

    def revert(self, check=False):
        return self.ask({"prune": True}, check)


@pytest.mark.parametrize("manager", MANAGERS)
@pytest.mark.parametrize("before", [set(), {"tool-data"}, {"tool-data", "libtool"}])
def test_revert_removes_what_we_installed_and_keeps_what_was_there(tmp_path, manager, before):
    system = System(tmp_path, manager, {"bash", *before})
    assert system.install()["changed"]
    assert "tool" in system.installed
    assert not system.install()["changed"]
    result = system.revert()
    # Only apt is asked which dependencies nothing needs any more.
    staying = set() if manager == "apt-get" else {"libtool"} - before
    assert (result["changed"], system.installed) == (True, {"bash", *before, *staying})
    assert [cause.split(",")[0] for cause in result["left"]] == sorted(staying)


def test_a_program_that_was_there_is_neither_installed_nor_removed(tmp_path):
    system = System(tmp_path, installed={"tool", "tool-data"})
    assert (system.install()["changed"], system.revert()["changed"], system.commands) == (False, False, [])


def test_check_mode_neither_installs_nor_removes(tmp_path):
    system = System(tmp_path)
    assert (system.install(check=True)["changed"], system.commands) == (True, [])
    system.install()
    system.commands.clear()
    assert (system.revert(check=True)["changed"], system.commands) == (True, [])


def test_an_unneeded_package_that_did_not_come_with_ours_stays(tmp_path):
    system = System(tmp_path, installed={"old-kernel", "libtool"})
    system.automatic = {"old-kernel", "libtool"}
    system.install()
    system.revert()
    assert system.installed == {"old-kernel", "libtool"}


def test_a_package_is_recorded_before_it_is_installed(tmp_path):
    system = System(tmp_path)
    system.faults = [Killed()]
    with pytest.raises(Killed):
        system.install()
    assert "libtool" in system.revert()["left"][0]
    assert system.installed == {"libtool"}


def test_what_came_with_the_first_installation_still_goes_after_a_second(tmp_path):
    system = System(tmp_path)
    system.install()
    system.installed.remove("tool")
    assert system.install()["changed"]
    system.revert()
    assert system.installed == set()


def test_apt_may_remove_nothing_to_make_room_and_gets_new_lists_if_it_fails(tmp_path):
    system = System(tmp_path)
    system.faults = [EpycError("404 Not Found")]
    assert system.install()["changed"]
    first, update, second = system.commands
    assert ("--no-remove" in first, update, second) == (True, ["apt-get", "update"], first)


def test_a_host_without_repositories_passes_and_is_tried_once_in_each_boot(tmp_path):
    system = System(tmp_path, "dnf")
    system.faults = [EpycError("no repositories")]
    assert "no repositories" in system.install()["notices"][0]
    (outcome,) = system.install()["outcomes"]
    assert (outcome["status"], "no repositories" in outcome["detail"]) == ("not_applicable", True)
    assert len(system.commands) == 1
    system.boot("second")
    assert system.install()["changed"]


def test_nothing_is_installed_on_an_image_based_host(tmp_path):
    system = System(tmp_path, "dnf")
    (tmp_path / "run").mkdir(exist_ok=True)
    (tmp_path / "run/ostree-booted").touch()
    assert ([outcome["status"] for outcome in system.install()["outcomes"]], system.commands) == (
        ["not_applicable"],
        [],
    )


def test_packages_that_lack_the_program_are_no_success_and_still_go(tmp_path):
    system = System(tmp_path)
    system.which = lambda name: f"/usr/bin/{name}" if name in ("apt-get", "dpkg") else None
    (outcome,) = system.install()["outcomes"]
    assert (outcome["status"], "does not provide it" in outcome["detail"]) == ("not_applicable", True)
    system.revert()
    assert system.installed == set()


def test_where_no_command_runs_no_package_is_recorded_as_ours(tmp_path):
    system = System(tmp_path)
    system.can_run = lambda argv: False
    assert (system.install()["changed"], system.commands) == (False, [])
    system.installed = {"tool"}
    system.revert()
    assert system.installed == {"tool"}
