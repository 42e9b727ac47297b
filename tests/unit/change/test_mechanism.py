# SPDX-License-Identifier: GPL-3.0-or-later
"""Read, compare, record the old value, write, read back: the promises that every kind of resource shares."""

import errno
import json

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change.engine import restore
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.service import change
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.kernel import refusal
from tests.support.rebooting import Killed
from tests.support.site import Site

RECORD = "/var/lib/epyc/record.json"


def knob(name, value="new"):
    return {"kind": "knob", "name": f"/sys/{name}", "value": value, "alternatives": [], "missing": ""}


def file(name, *then):
    return {"kind": "file", "name": f"/etc/epyc/{name}", "content": "new", "mode": 0o644, "then": list(then)}


class Bench(Site):
    """A host with the attributes /sys/a, /sys/b and /sys/c."""

    has_systemd = True

    def __init__(self, root):
        super().__init__(root, self._open)
        # Each write and command in order; and for some of them an error to raise, or None to do nothing.
        self.log, self.faults = [], {}
        for path in ("/sys/a", "/sys/b", "/sys/c", "/etc/hostname", "/var/lib/other"):
            self.write(path, "old\n")

    def _open(self, root):
        bench = self

        class Watched(Sysroot):
            def poke(self, path, value):
                if bench.allows(path):
                    super().poke(path, value)

            def replace(self, path, *more):
                if (path == RECORD and path not in bench.faults) or bench.allows(path):
                    super().replace(path, *more)

            def remove(self, path):
                if not path.startswith("/etc") or not self.exists(path) or bench.allows(path):
                    super().remove(path)

            def run(self, argv, timeout=600, stdin=""):
                bench.allows(" ".join(argv))

            def has_systemd(self):
                return bench.has_systemd

        return Watched(root)

    def allows(self, action):
        self.log.append(action)
        if fault := self.faults.get(action):
            raise fault
        return action not in self.faults

    def ask(self, role="memory", prune=False, verify=False, per_layout=False, **subjects):
        self.log.clear()
        wanted = {name: {"items": items, "per_layout": per_layout, "memo": None} for name, items in subjects.items()}
        params = {"request": {role: {"wanted": wanted, "prune": prune}}, "verify": verify}
        return change(self._open(str(self.root)), params, False, with_diff=False)

    def undo(self, role="memory"):
        return self.ask(role, prune=True)

    def values(self):
        return [self.read(f"/sys/{name}") for name in "abc"]

    def wanted(self):
        return json.loads(self.read(RECORD))["wanted"].get("memory", {})


@pytest.fixture
def host(tmp_path):
    return Bench(tmp_path)


def test_a_write_that_the_kernel_takes_and_ignores_fails(host):
    host.faults["/sys/a"] = None
    result = host.ask(one=[knob("a")])
    assert result.get("failed")
    assert "/sys/a reads old after new was written" in result["msg"]


@pytest.mark.parametrize("code", [None, errno.EINVAL, errno.EBUSY, errno.ERANGE, errno.EOVERFLOW, errno.ENOTSUP])
def test_an_original_that_the_kernel_ignores_or_rejects_is_left_and_named(host, code):
    host.ask(one=[knob("a"), knob("b"), knob("c")])
    host.faults["/sys/b"] = code and refusal(code, "/sys/b")
    result = host.undo()
    assert (result.get("failed"), host.values()) == (None, ["old", "new", "old"])
    assert ["/sys/b" in cause for cause in result["left"]] == [True]
    assert RECORD not in host.tree()


def test_what_cannot_be_undone_just_now_stops_nothing_and_waits_for_the_next_revert(host):
    original = host.tree()
    host.ask(one=[knob("a"), knob("b"), knob("c")])
    host.faults["/sys/b"] = refusal(errno.EIO, "/sys/b")
    assert (host.undo().get("failed"), host.values()) == (True, ["old", "new", "old"])
    host.faults.clear()
    assert not host.undo("cpupower")["changed"]
    assert host.undo()["changed"]
    assert host.tree() == original


def test_the_old_value_is_on_disk_before_the_write(host):
    host.faults["/sys/a"] = Killed()
    with pytest.raises(Killed):
        host.ask(one=[knob("a")])
    host.faults.clear()
    host.write("/sys/a", "new\n")
    host.undo()
    assert host.read("/sys/a") == "old"


def test_only_root_reads_the_record(host):
    host.ask(one=[knob("a")])
    assert host.tree()[RECORD][0] & 0o777 == 0o600


def test_applying_stops_at_its_first_failure_and_the_failed_wish_is_forgotten(host):
    host.ask(one=[knob("a")])
    host.faults["/sys/b"] = refusal(errno.EINVAL, "/sys/b")
    assert host.ask(two=[knob("b")], three=[knob("c")]).get("failed")
    assert host.values() == ["new", "old", "old"]
    assert ("one" in host.wanted(), "two" in host.wanted()) == (True, False)


def test_a_failed_change_of_a_value_leaves_the_earlier_wish_for_the_next_boot(host):
    host.ask(one=[knob("a")])
    host.faults["/sys/a"] = refusal(errno.EINVAL, "/sys/a")
    assert host.ask(one=[knob("a", "newer")]).get("failed")
    assert host.wanted()["one"]["items"] == [knob("a")]


def test_undoing_runs_backwards_and_commands_run_between_stages(host):
    reload, restart = ["systemctl", "daemon-reload"], ["systemctl", "restart", "x"]
    host.ask(one=[knob("a"), knob("b"), file("f", restart, reload), file("g", reload)])
    commands = ["systemctl daemon-reload", "systemctl restart x"]
    assert host.log == ["/etc/epyc/f", "/etc/epyc/g", *commands, "/sys/a", "/sys/b"]
    host.undo()
    assert host.log == ["/sys/b", "/sys/a", "/etc/epyc/g", "/etc/epyc/f", *commands]


def test_values_are_written_in_the_order_of_the_latest_request(host):
    host.ask(one=[knob("a"), knob("b")])
    host.ask(one=[knob("b", "newer"), knob("a", "newer")])
    assert host.log == ["/sys/b", "/sys/a"]


def test_what_two_roles_want_stays_until_both_are_reverted(host):
    host.ask("memory", one=[knob("a")])
    host.ask("cpupower", one=[knob("a")])
    host.undo("memory")
    assert host.read("/sys/a") == "new"
    host.faults["/sys/a"] = refusal(errno.EIO, "/sys/a")
    assert host.undo("cpupower").get("failed")
    host.faults.clear()
    host.undo("cpupower")
    assert host.read("/sys/a") == "old"


def test_a_file_that_cannot_be_written_is_refused_before_any_other_is(host):
    original = host.tree()
    assert host.ask(one=[file("f"), {**file("g"), "name": "/etc/hostname/g"}]).get("failed")
    assert (host.log, host.tree()) == ([], original)


def test_revert_removes_the_directories_that_we_made_and_no_others(host, tmp_path):
    (tmp_path / "var/lib/other").unlink()
    (tmp_path / "var/lib").rmdir()
    original = host.tree()
    host.ask("cpupower", one=[knob("a")])
    host.ask(one=[file("deep/er/f")])
    host.undo()
    assert "/etc/epyc" not in host.tree()
    (tmp_path / "etc/epyc").mkdir()
    operators = {"/etc/epyc": host.tree()["/etc/epyc"]}
    host.undo("cpupower")
    assert host.tree() == {**original, **operators}


def test_a_directory_is_recorded_before_it_is_made(host):
    original = host.tree()
    host.faults["/etc/epyc/f"] = Killed()
    with pytest.raises(Killed):
        host.ask(one=[file("f")])
    host.faults.clear()
    host.undo()
    assert host.tree() == original


def test_a_command_that_a_killed_run_owed_is_run_by_the_next_whatever_that_is_about(host):
    host.faults["sysctl --system"] = Killed()
    with pytest.raises(Killed):
        host.ask(one=[file("f", ["sysctl", "--system"])])
    host.faults.clear()
    host.ask("cpupower")
    assert host.log == ["sysctl --system"]


def test_a_queued_command_that_fails_is_reported_once_and_stops_nothing(host):
    host.faults["sysctl --system"] = EpycError("sysctl failed")
    wanted = [file("f", ["sysctl", "--system"]), knob("a")]
    assert (host.ask(one=wanted)["notices"], host.read("/sys/a")) == (["sysctl failed"], "new")
    assert (host.ask(one=wanted)["notices"], host.log) == ([], [])


def test_an_original_that_has_gone_back_is_forgotten(host):
    def moving(name):
        return [{**knob("absent"), "alternatives": [f"/sys/{name}"]}]

    host.ask(one=moving("a"))
    host.ask(one=moving("b"))
    assert host.values() == ["old", "new", "old"]
    host.write("/sys/a", "the operator's\n")
    host.undo()
    assert host.values() == ["the operator's", "old", "old"]


def test_a_revert_that_cannot_update_the_record_says_so(host):
    host.ask(one=[knob("a")])
    host.ask("cpupower", one=[knob("b")])
    allows = host.allows

    def fill_the_disk(action):
        host.faults[RECORD] = refusal(errno.ENOSPC, RECORD)
        return allows(action)

    host.allows = fill_the_disk
    with pytest.raises(OSError, match="No space"):
        host.undo()


def test_a_boot_restores_live_values_only_and_none_that_were_planned_for_another_layout(host):
    host.write("/sys/devices/system/cpu/online", "0-3\n")
    host.ask(one=[knob("a"), file("f")])
    host.ask(per_layout=True, two=[knob("b")])
    for path, text in {"/sys/a": "old", "/sys/b": "old", "/etc/epyc/f": "edited"}.items():
        host.write(path, text)
    host.write("/sys/devices/system/cpu/online", "0-1\n")
    restore(host.open_host(str(host.root)), "memory")
    assert (host.values(), host.read("/etc/epyc/f")) == (["new", "old", "old"], "edited")
    drift = [outcome for outcome in host.ask(verify=True)["outcomes"] if outcome["status"] == "drift"]
    assert [outcome["item"] for outcome in drift] == ["layout", "/etc/epyc/f", "/sys/b"]
    assert (drift[0]["wanted"], drift[0]["found"]) == ("cpus=0-3", "cpus=0-1")


def test_an_empty_directory_that_was_there_before_stays(host, tmp_path):
    (tmp_path / "etc/epyc").mkdir()
    original = host.tree()
    host.ask(one=[file("f")])
    host.undo()
    assert host.tree() == original


def test_a_record_that_could_not_be_written_is_refused_by_the_check_of_the_whole_host(host, tmp_path):
    (tmp_path / "var/lib/epyc").write_text("")
    request = {"memory": {"wanted": {"one": {"items": [knob("a")], "per_layout": False, "memo": None}}}}
    with pytest.raises(EpycError, match="/var/lib/epyc is not a directory"):
        change(host.open_host(str(host.root)), {"request": request, "in_turn": True}, True, with_diff=False)


@pytest.mark.parametrize("program", ["systemctl", "udevadm"])
def test_without_systemd_only_the_commands_that_talk_to_it_are_not_run(host, program):
    host.has_systemd = False
    result = host.ask(one=[file("f", [program, "x"], ["sysctl", "--system"])])
    assert (host.log, result["not_run"]) == (["/etc/epyc/f", "sysctl --system"], [f"{program} x"])
