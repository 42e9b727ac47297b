"""The real playbooks, on simulated hosts."""

import json

import pytest

from tests.support.pci import PciHost
from tests.support.site import HOST_PYTHON, Site, playbook, recap

THP = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture
def counting_python(tmp_path):
    """An interpreter that notes each start, which under pipelining is each module call."""
    script, log = tmp_path / "python", tmp_path / "calls"
    script.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{HOST_PYTHON}" "$@"\n')
    script.chmod(0o755)

    def calls():
        count = len(log.read_text().splitlines())
        log.unlink()
        return count

    return script, calls


def test_a_hosts_whole_life(simulated, tmp_path, counting_python):
    host, (python, calls) = Site(simulated(sockets=2, ccxs=8)), counting_python
    variables = {"epyc_sysroot": host.root, "epyc_profile": "latency", "ansible_python_interpreter": python}
    hosts = {"one": {**variables, "epyc_hugepages": [{"size": "1G", "total": "8G"}]}}
    original = host.tree()

    def run(name, *options):
        return playbook(f"ccx.epyc.{name}", hosts, tmp_path, *options)

    predicted = run("site", "--check", "--diff")
    assert recap(predicted, "one")["changed"] == 5
    assert "+kernel.numa_balancing = 0" in predicted.stdout
    assert host.tree() == original
    assert not (tmp_path / "epyc-report").exists()

    assert recap(run("site"), "one")["changed"] == 5
    calls()
    assert recap(run("site"), "one")["changed"] == 0
    assert calls() == 2

    assert run("verify").returncode == 0
    assert calls() == 2
    saved = json.loads((tmp_path / "epyc-report/one.json").read_text())
    assert (saved["format"], saved["facts"]["cpus"], saved["plan"]["reserved_cpus"]) == (
        1,
        "0-63",
        "0-1,16-17,32-33,48-49",
    )
    assert saved["verify"]["state"] == "pending_reboot"
    assert run("verify", "-e", "epyc_verify_fail_on_pending=yes").returncode == 2

    host.write(THP, "[always] madvise never\n")
    drifted = run("verify")
    assert drifted.returncode == 2
    assert f"{THP}: wanted never, found always" in drifted.stdout

    hosts["one"] = {"epyc_sysroot": host.root, "epyc_thp": "a mistake", "epyc_govenor": "{{ undefined }}"}
    assert "No reboot is needed" in run("revert").stdout
    assert host.tree() == original


def test_one_bad_host_is_not_touched_and_does_not_stop_the_others(simulated, tmp_path):
    sites = {name: Site(simulated()) for name in ("good", "greedy", "misspelt")}
    hosts = {name: {"epyc_sysroot": site.root, "epyc_profile": "database"} for name, site in sites.items()}
    hosts["good"] |= {
        "epyc_rack": "{{ ansible_facts.not_read_yet }}",
        "epyc_ksm": "{{ omit }}",
        "epyc_zone_reclaim": "{{ 0 + 1 }}",
    }
    hosts["greedy"]["epyc_hugepages"] = [{"size": "1G", "total": "99%"}]
    hosts["misspelt"]["epyc_govenor"] = "performance"
    before = {name: site.tree() for name, site in sites.items()}
    done = playbook("ccx.epyc.site", hosts, tmp_path)
    assert {name: (recap(done, name)["failed"], site.tree() == before[name]) for name, site in sites.items()} == {
        "good": (0, False),
        "greedy": (1, True),
        "misspelt": (1, True),
    }
    assert sites["good"].read("/proc/sys/vm/zone_reclaim_mode") == "1"
    assert "the most that fits" in done.stdout
    assert "did you mean epyc_governor" in done.stdout


FOREIGN_PLAYS = """
- hosts: all
  gather_facts: false
  roles:
    - {role: ccx.epyc.kernel_cmdline, epyc_mitigations: off}
    - {role: ccx.epyc.memory, epyc_thp: never}
  tasks:
    - ansible.builtin.include_role: {name: ccx.epyc.memory}
      vars: {epyc_zone_reclaim: "1"}
    - ansible.builtin.assert: {that: [epyc_reboot_required is true, ansible_facts.epyc.cpus == '0-15']}
- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.import_role: {name: ccx.epyc.kernel_cmdline}
      vars: {epyc_kernel_args: [nmi_watchdog=0]}
    - ccx.epyc.topology_facts: {sysroot: "{{ epyc_sysroot }}"}
    - ansible.builtin.assert: {that: "ansible_facts.epyc.ccxs[0].cpus | ccx.epyc.cpu_mask == '303'"}
"""


def test_roles_work_alone_in_other_peoples_plays(simulated, tmp_path, counting_python):
    host, (python, calls) = Site(simulated()), counting_python
    (tmp_path / "theirs.yml").write_text(FOREIGN_PLAYS)
    hosts = {"one": {"epyc_sysroot": host.root, "ansible_python_interpreter": python}}
    assert recap(playbook("theirs.yml", hosts, tmp_path), "one")["changed"] == 4
    assert calls() == 4 * 2 + 1  # each role reads and applies, and the play has a call of its own
    assert ("[never]" in host.read(THP), host.read("/proc/sys/vm/zone_reclaim_mode")) == (True, "1")
    drop_in = host.read("/etc/default/grub.d/zz-epyc.cfg")
    assert ("mitigations=off" in drop_in, "nmi_watchdog=0" in drop_in, "transparent" in drop_in) == (True, True, False)
    again = recap(playbook("theirs.yml", hosts, tmp_path), "one")
    assert (again["changed"], again["failed"]) == (0, 0)


def test_a_misspelt_hook_is_refused_before_any_write_and_a_leftover_drain_is_named(simulated, tmp_path):
    typo, drained = (Site(simulated(ccxs=1)) for _ in range(2))
    drained.write("/var/lib/libvirt/epyc-drain.json", '{"1": ["running"]}')
    before = typo.tree()
    hosts = {
        "typo": {"epyc_sysroot": typo.root, "epyc_thp": "never", "epyc_reboot": True, "epyc_reboot_drain": "k8s"},
        "drained": {"epyc_sysroot": drained.root},
    }
    done = playbook("ccx.epyc.site", hosts, tmp_path)
    assert ("epyc_reboot_drain is 'k8s'" in done.stdout, typo.tree()) == (True, before)
    for said in (done.stderr, playbook("ccx.epyc.verify", hosts, tmp_path, "--limit", "drained").stderr):
        assert "is still drained" in " ".join(said.split())


def test_plan_writes_slurm_s_files_for_the_whole_inventory_also_under_a_limit(simulated, tmp_path):
    hosts = {}
    for name in ("n1", "n2", "n3"):
        host = PciHost(simulated(ccxs=1, devices=[]))
        host.pair(0x20, 0, 0)
        hosts[name] = {"epyc_sysroot": host.root, "epyc_profile": "gpu", "epyc_slurm": {"name": name}}
    assert "no plan yet: n2, n3" in playbook("ccx.epyc.plan", hosts, tmp_path, "--limit", "n1").stdout
    assert playbook("ccx.epyc.plan", hosts, tmp_path, "--limit", "n2").returncode == 0
    assert "NodeName=n[1-2] CPUs=4 " in (tmp_path / "epyc-report/slurm-nodes.conf").read_text()
    assert "NodeName=n[1-2] Name=gpu " in (tmp_path / "epyc-report/slurm-gres.conf").read_text()
