# SPDX-License-Identifier: GPL-3.0-or-later
"""What the playbooks print for a fleet."""

import json
import re
import shlex

from tests.support.guests import WEB, guest
from tests.support.site import Site, playbook


def closing(done):
    """The last list that was printed."""
    return json.loads(re.findall(r'"msg": (\[\n.*?\n    \])', done.stdout, re.DOTALL)[-1])


def failure(done, host):
    return json.loads(re.search(rf"^fatal: \[{host}\]: FAILED! => (.*)", done.stdout, re.MULTILINE)[1])


def test_from_plan_to_verify_each_thing_is_said_once(simulated, tmp_path):
    sites = {name: Site(simulated()) for name in ("a", "b", "hv", "greedy")}
    sites["hv"].write("/etc/libvirt/qemu/web.xml", WEB)
    sites["hv"].write("/run/libvirt/qemu/web.xml", f"<domstatus pid='900'>{WEB}</domstatus>")
    sites["hv"].write("/proc/900/comm", "qemu\n")
    own = {
        "a": {"epyc_kernel_args": ["loglevel=6"]},
        "b": {"epyc_kernel_args": ["loglevel=6"]},
        "hv": {"epyc_guests": [guest("web", 4)]},
        "greedy": {"epyc_hugepages": [{"size": "1G", "total": "99%"}]},
    }
    hosts = {name: {"epyc_sysroot": site.root, **own[name]} for name, site in sites.items()}

    planned = playbook("ccx.epyc.plan", hosts, tmp_path)
    lines = closing(planned)
    assert planned.stdout.count("kernel arguments: loglevel=6") == 1
    assert lines.index("-- only 2 hosts (a, b)") < lines.index("a reboot is then needed for: loglevel")
    assert any(re.fullmatch(r"guest: web has 4 vCPUs and \w+ on node 0, CCX 0, CPUs 0-1,8-9", line) for line in lines)
    assert planned.stdout.count("guests: 1 guest with 4G (") == 1
    assert "a restart is then needed for: guest web" in lines
    assert (planned.returncode, lines[-1]) == (2, f"FAILED on greedy: {failure(planned, 'greedy')['msg']}")
    assert failure(planned, "greedy").keys() == {"changed", "msg"}

    done = playbook("ccx.epyc.site", hosts, tmp_path, "--diff", "--limit", "!greedy")
    assert "+++ after: kernel command line, in /etc/default/grub.d/zz-epyc.cfg" in done.stdout
    *lines, step = [line for line in closing(done) if not line.startswith("Note for hv")]
    assert lines[0] == "Changed on 2 hosts (a, b): kernel_cmdline (loglevel)"
    assert lines[1].startswith("Changed on hv: ")
    assert lines[2:] == [
        "A reboot is needed on 2 hosts (a, b): loglevel",
        "Restart when it suits you, on hv: guest web",
    ]
    inventory = str(tmp_path / "inventory.json")
    assert shlex.split(step) == ["Next:", "ansible-playbook", "-i", inventory, "ccx.epyc.reboot", "--limit", "!greedy"]

    verified = playbook("ccx.epyc.verify", hosts, tmp_path, "--limit", "a,b")
    assert closing(verified)[0] == "== 2 hosts (a, b)"
    assert verified.stdout.count("pending_reboot: kernel_cmdline: loglevel") == 1


def test_the_closing_lines_hide_no_failure_and_a_failure_is_its_message(simulated, tmp_path):
    sites = {name: Site(simulated()) for name in ("gone", "settled", "stuck")}
    hosts = {name: {"epyc_sysroot": site.root, "epyc_thp": "never"} for name, site in sites.items()}
    (ssh := tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
    ssh.chmod(0o755)
    hosts["gone"] |= {"ansible_connection": "ssh", "ansible_ssh_executable": ssh}
    for name in ("settled", "stuck"):
        sites[name].site(thp="never")
    (sites["stuck"].root / "var/lib/epyc/record.json").write_text("{")
    done = playbook("ccx.epyc.site", hosts, tmp_path, "--tags", "memory")
    assert done.returncode != 0
    assert closing(done)[:2] == ["Nothing to change on settled.", "FAILED on gone: it is unreachable"]
    assert re.fullmatch("FAILED on stuck: .*record.json.*", closing(done)[2])
    assert closing(done)[-1].endswith("ccx.epyc.site --tags memory")
    assert failure(done, "stuck").keys() == {"changed", "msg"}


def test_verify_can_be_limited_to_the_roles_that_a_site_includes(simulated, tmp_path):
    sites = {name: Site(simulated()) for name in ("whole", "limited")}
    for site in sites.values():
        site.role("cpupower", profile="hpc")
    hosts = {name: {"epyc_sysroot": site.root, "epyc_profile": "hpc"} for name, site in sites.items()}
    hosts["limited"]["epyc_verify_roles"] = "cpupower"
    done = playbook("ccx.epyc.verify", hosts, tmp_path)
    assert (
        failure(done, "whole")["msg"].splitlines()[1].endswith("set epyc_verify_roles to the ones that have: cpupower.")
    )
    assert "not_applicable:" not in failure(done, "whole")["msg"]
    assert closing(done)[0] == "== limited"
    assert closing(done)[1].endswith(" ok, in the roles cpupower alone")
    assert closing(done)[-1].endswith("ccx.epyc.site --check --diff")

    tagged = playbook("ccx.epyc.site", hosts, tmp_path, "--limit", "whole", "--tags", "memory")
    assert closing(tagged)[-1].endswith("ccx.epyc.verify --limit whole -e epyc_verify_roles=memory")


def test_a_host_whose_settings_are_refused_is_still_captured(simulated, tmp_path):
    done = playbook("ccx.epyc.capture", {"a": {"epyc_sysroot": simulated(ccxs=1), "epyc_thp": "nevr"}}, tmp_path)
    assert (done.returncode, (tmp_path / "epyc-report/a/capture.tar.gz").exists()) == (0, True)
    assert "nevr" in done.stderr
