"""Runs that die, disks that fill, records that are damaged, and two controllers at once."""

import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils import host as host_module
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.kernel import refusal
from tests.support.site import Site

RECORD = "/var/lib/epyc/record.json"
SETTINGS = {"profile": "latency", "hugepages": [{"size": "2M", "count": 8}]}
WRITES = ("poke", "replace", "symlink", "remove", "mkdir", "rmdir", "skip")


class Killed(BaseException):
    pass


def failing(at, fault):
    """A host class whose write number `at` meets `fault`, and the list of the writes that it was asked for."""
    asked = []

    def intercept(name):
        def write(self, *args, **options):
            asked.append((name, args[0]))
            if len(asked) - 1 == at and fault == "killed":
                if name == "replace":
                    folder, _, file = self.path(args[0]).rpartition("/")
                    with open(f"{folder}/.{file}.epyc-new~", "w") as scratch:
                        scratch.write("half")
                raise Killed
            if len(asked) > at and fault == "full" and name in ("replace", "symlink", "mkdir"):
                raise refusal(errno.ENOSPC, args[0])
            return getattr(Sysroot, name)(self, *args, **options)

        return write

    return type("Failing", (Sysroot,), {name: intercept(name) for name in WRITES}), asked


def without_record(tree):
    return {path: entry for path, entry in tree.items() if not path.startswith("/var/lib/epyc")}


@pytest.fixture
def host(simulated):
    return Site(simulated(ccxs=1, cores_per_ccx=2, smt=False, devices=[{"kind": "nic", "queues": 1}]))


def interrupted(host, at, fault, play):
    """Play with the fault; say whether it was met."""
    host.open_host, asked = failing(at, fault)
    with suppress(Killed, EpycError):
        play()
    host.open_host = Sysroot
    return len(asked) > at


@pytest.mark.parametrize("fault", ["killed", "full"])
@pytest.mark.parametrize("finish_first", [True, False])
def test_after_any_write_of_site_fails_site_and_revert_finish(host, fault, finish_first):
    original = host.tree()
    host.site(**SETTINGS)
    tuned = without_record(host.tree())
    host.revert()
    at = 0
    while interrupted(host, at, fault, lambda: host.site(**SETTINGS)):
        if finish_first:
            host.site(**SETTINGS)
            assert without_record(host.tree()) == tuned, at
        host.revert()
        assert host.tree() == original, at
        at += 1
    assert at > 40


@pytest.mark.parametrize("fault", ["killed", "full"])
def test_after_any_write_of_revert_fails_the_next_finishes(host, fault):
    original = host.tree()
    host.site(**SETTINGS)
    at = 0
    while interrupted(host, at, fault, host.revert):
        host.revert()
        assert host.tree() == original, at
        host.site(**SETTINGS)
        at += 1
    assert at > 20


def test_a_reload_that_a_killed_run_owed_is_made_up_for(host):
    probe, asked = failing(-2, None)
    host.open_host = probe
    host.role("cpupower", governor="performance")
    host.open_host = Sysroot
    host.revert()
    last = max(number for number, (name, _) in enumerate(asked) if name == "skip")
    assert interrupted(host, last, "killed", lambda: host.role("cpupower", governor="performance"))
    assert "systemctl daemon-reload" in host.role("cpupower", governor="performance").not_run


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_nothing_is_changed_where_the_record_cannot_be_written(host, code):
    class Unwritable(Sysroot):
        def mkdir(self, path):
            if path.startswith("/var"):
                raise refusal(code, path)
            super().mkdir(path)

    original = host.tree()
    host.open_host = Unwritable
    with pytest.raises(EpycError, match=r"/var/lib/epyc: (No space|Read-only)"):
        host.site(**SETTINGS)
    assert host.tree() == original


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "damaged"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "[]", "no format number"),
        (lambda text: json.dumps({**json.loads(text), "ledgers": []}), "section 'ledgers'"),
        (lambda text: text.replace('"kind"', '"kin"'), "section 'wanted'"),
        (lambda text: json.dumps({**json.loads(text), "format": 3}), "has format 3"),
        (lambda text: text.replace("knob", "dial"), "kind 'dial'"),
    ],
)
def test_a_damaged_or_newer_record_is_refused_and_kept(host, damage, message):
    host.role("memory", thp="never")
    host.write(RECORD, damage(host.read(RECORD)))
    before = host.tree()
    for play in (lambda: host.role("memory", thp="always"), host.revert, host.verify):
        with pytest.raises(EpycError, match=message):
            play()
    assert host.tree() == before


def test_two_controllers_at_once(host):
    original = host.tree()
    plays = [{"thp": "never"}, {"ksm": True}, {"zone_reclaim": 1}, {"thp_defrag": "never"}]
    with ThreadPoolExecutor(len(plays)) as pool:
        list(pool.map(lambda values: Site(host.root).role("memory", **values), plays))
    assert host.facts()["state"]["applied"]["memory"].keys() == {"thp", "ksm", "zone_reclaim", "thp_defrag"}
    host.revert()
    assert host.tree() == original


def test_a_held_lock_ends_in_a_message(host, monkeypatch):
    monkeypatch.setattr(host_module, "LOCK_WAIT_SECONDS", 0)
    with Sysroot(str(host.root)).locked(), pytest.raises(EpycError, match="another run"):
        host.role("memory", thp="never")


def test_no_write_leaves_the_sysroot(host, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    shutil.rmtree(host.root / "etc/sysctl.d", ignore_errors=True)
    (host.root / "etc/sysctl.d").symlink_to(outside)
    with suppress(EpycError):
        host.role("memory", zone_reclaim=1)
    assert not list(outside.iterdir())
