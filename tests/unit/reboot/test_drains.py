# SPDX-License-Identifier: GPL-3.0-or-later
"""The shipped hooks' decisions, against models of virsh and Slurm. tests/vm/ has them against the real tools."""

import copy
import itertools

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.drain import libvirt, slurm
from ansible_collections.ccx.epyc.plugins.module_utils.drain.steps import take
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.reboot import hooks
from ansible_collections.ccx.epyc.plugins.plugin_utils.target import Target
from tests.support.site import settings


class Killed(BaseException):
    pass


class Model(Sysroot):
    """Answers the commands of one tool, and dies before the command numbered `dies_at`."""

    dies_at = None

    def __init__(self, root):
        super().__init__(str(root))
        self.commands = 0

    def query(self, argv, *_):
        self.commands += 1
        if self.commands == self.dies_at:
            raise Killed
        try:
            return Completed(0, self.answer(*argv[2:]) or "", "")
        except RuntimeError as error:
            return Completed(1, "", str(error))

    def step(self, step, **values):
        def call(_module, args):
            try:
                return take(self, args)
            except EpycError as error:
                return {"failed": True, "msg": str(error)}

        args = {"tool": self.tool, "step": step, "node": "n1", "boot_id": None}
        return hooks.run_shipped(Target(settings(**values), call), args)


def domain(state="running", autostart=False, once=False, **more):
    return {"state": state, "autostart": autostart, "once": once, **more}


class Libvirt(Model):
    tool = "libvirt"

    def __init__(self, root, **domains):
        (root / "var/lib/libvirt").mkdir(parents=True)
        super().__init__(root)
        self.domains = domains

    def answer(self, _virsh, _connect, _uri, command, *words):
        if command == "list":
            return "\n".join(self.domains)
        one = self.domains[words[-1]]
        if command == "dominfo":
            on = {True: "enable", False: "disable"}
            return (
                f"Name:           {words[-1]}\nState:          {one['state']}\n"
                f"Persistent:     {'no' if one.get('transient') else 'yes'}\n"
                f"Autostart:      {on[one['autostart']]}\nAutostart Once: {on[one['once']]}\n"
            )
        if command == "autostart":
            one["once" if "--once" in words else "autostart"] = "--disable" not in words
        elif command == "start" and one.get("broken"):
            raise RuntimeError("unable to map backing store")
        elif not one.get("deaf"):
            one["state"] = {"shutdown": "shut off", "start": "running"}[command]
        return None


class Slurm(Model):
    tool = "slurm"

    def __init__(self, root, state="IDLE", reason=None, queue=(), return_to_service=0):
        super().__init__(root)
        self.state, self.reason, self.queue, self.return_to_service = state, reason, iter(queue), return_to_service

    def answer(self, program, *words):
        if program == "squeue":
            jobs = next(self.queue, "")
            if jobs is None:
                raise RuntimeError("Unable to contact slurm controller")
            return jobs
        if words == ("show", "config"):
            return f"ReturnToService         = {self.return_to_service}\n"
        if words[0] == "show":
            reason = f"   Reason={self.reason} [root@2026-01-02T03:04:05]\n" if self.reason else ""
            return f"NodeName=n1 Arch=x86_64\n   State={self.state} ThreadsPerCore=2\n{reason}"
        values = dict(word.split("=", 1) for word in words[1:])
        self.state = {"DRAIN": f"{self.state}+DRAIN", "RESUME": "IDLE"}[values["State"]]
        self.reason = values.get("Reason")
        return None


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(hooks, "time", Clock())


DOMAINS = {
    "web": domain(autostart=True),
    "db": domain(),
    "spare": domain("shut off", autostart=True),
    "next": domain("shut off", once=True),
    "saved": domain("shut off"),
}


def test_nothing_starts_by_itself_while_drained_and_all_is_as_it_was_afterwards(tmp_path):
    host = Libvirt(tmp_path, **copy.deepcopy(DOMAINS))
    assert [host.step("drain")["changed"] for _ in range(2)] == [True, False]
    assert list(host.domains.values()) == [domain("shut off")] * len(DOMAINS)
    assert [host.step("undrain")["changed"] for _ in range(2)] == [True, False]
    assert host.domains == DOMAINS
    assert not host.exists(libvirt.DRAIN_NOTES)


@pytest.mark.parametrize("again", [[], ["drain"]])
def test_a_run_that_is_killed_at_any_command_forgets_no_domain(new_root, again):
    for number in itertools.count(1):
        host = Libvirt(new_root(), **copy.deepcopy(DOMAINS))
        host.dies_at = number
        try:
            host.step("drain")
            host.step("undrain")
            break
        except Killed:
            for step in (*again, "undrain"):
                host.step(step)
        assert host.domains == DOMAINS
    assert number > 20


def test_domains_that_cannot_come_back_are_refused_before_any_is_touched(tmp_path):
    domains = {**DOMAINS, "brief": domain(transient=True), "held": domain("paused"), "asleep": domain("pmsuspended")}
    host = Libvirt(tmp_path, **copy.deepcopy(domains))
    with pytest.raises(EpycError, match=r"brief is transient.*held is paused.*asleep is pmsuspended"):
        host.step("drain")
    assert not host.step("undrain")["changed"]
    assert host.domains == domains


def test_a_domain_that_does_not_shut_down_fails_the_drain(tmp_path):
    domains = {**DOMAINS, "old": domain(deaf=True)}
    host = Libvirt(tmp_path, **copy.deepcopy(domains))
    assert "after 45 s, these domains have not shut down: old." in host.step("drain", reboot_drain_timeout=45)["msg"]
    host.step("undrain")
    assert host.domains == domains


def test_a_domain_that_does_not_start_keeps_no_other_down_and_is_tried_again(tmp_path):
    host = Libvirt(tmp_path, big=domain(broken=True), gone=domain(), db=domain())
    host.step("drain")
    del host.domains["gone"]
    with pytest.raises(EpycError, match=r"big: .*unable to map"):
        host.step("undrain")
    assert host.domains["db"] == domain()
    host.domains = {"big": domain("shut off"), "db": domain("shut off")}
    host.step("undrain")
    assert host.domains == {"big": domain(), "db": domain("shut off")}


@pytest.mark.parametrize("text", ["{", "[]", '{"web": 1}', '{"web": [[]]}', '{"web": ["other"]}'])
def test_damaged_notes_are_named(tmp_path, text):
    host = Libvirt(tmp_path, web=domain())
    host.replace(libvirt.DRAIN_NOTES, text)
    with pytest.raises(EpycError, match=r"epyc-drain\.json is damaged"):
        host.step("drain")


def test_slurm_waits_for_jobs_through_a_restart_of_its_controller(tmp_path):
    host = Slurm(tmp_path, "MIXED", queue=["7\n8\n", None, "8\n"])
    assert host.step("drain") == {"changed": True, "notices": []}
    assert (list(host.queue), host.state, host.reason) == ([], "MIXED+DRAIN", slurm.REASON)
    assert [host.step(step)["changed"] for step in ("drain", "undrain", "undrain")] == [False, True, False]
    assert (host.state, host.reason) == ("IDLE", "Resumed by ccx.epyc")


def test_a_job_that_outlasts_the_limit_is_named_and_no_mark_of_the_drain_stays(tmp_path):
    host = Slurm(tmp_path, "ALLOCATED", queue=itertools.repeat("7\n"))
    assert "after 86400 s, these jobs still run on n1: 7." in host.step("drain")["msg"]
    host.step("undrain")
    assert host.reason == "Resumed by ccx.epyc"


@pytest.mark.parametrize("state", ["IDLE+DRAIN", "DOWN", "DOWN*", "IDLE+FAIL", "DOWN+DRAIN+NOT_RESPONDING"])
def test_a_node_that_someone_else_took_out_stays_out(tmp_path, state):
    host = Slurm(tmp_path, state, "DIMM [A3] State=bad")
    assert not host.step("drain")["changed"]
    assert host.step("undrain")["notices"][0].endswith("reason: DIMM [A3] State=bad")
    assert (host.state, host.reason) == (state, "DIMM [A3] State=bad")


def test_so_does_one_that_its_boot_would_return_to_service(tmp_path):
    host = Slurm(tmp_path, "DOWN", "fan", return_to_service=2)
    host.step("drain")
    host.step("undrain")
    assert (host.state, host.reason) == ("DOWN+DRAIN", "fan")


def test_a_slow_reboot_does_not_make_the_drain_anothers(tmp_path):
    host = Slurm(tmp_path, "DOWN+DRAIN", f"{slurm.REASON} : Not responding")
    host.step("undrain")
    assert host.state == "IDLE"


def test_a_node_that_cannot_take_jobs_again_fails_the_undrain(tmp_path):
    with pytest.raises(EpycError, match="does not accept the node n1: Low RealMemory"):
        Slurm(tmp_path, "IDLE+DRAIN+INVALID_REG", "Low RealMemory").step("undrain")
    assert "slurmd on n1 does not answer" in Slurm(tmp_path, "IDLE+NOT_RESPONDING").step("undrain")["msg"]


@pytest.mark.parametrize("tool", ["slurm", "kubernetes"])
def test_an_empty_name_does_not_mean_every_node(tmp_path, tool):
    with pytest.raises(EpycError, match=f"{tool}_node"):
        take(Sysroot(str(tmp_path)), {"tool": tool, "step": "drain", "node": " ", "boot_id": "1"})
