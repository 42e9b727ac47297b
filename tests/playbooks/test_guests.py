# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `guests` in someone else's play."""

import json

from tests.support.guests import WEB, guest
from tests.support.site import Site, playbook


def test_the_role_alone_shows_the_diff_and_lists_the_guests_to_restart(simulated, tmp_path):
    host = Site(simulated())
    host.write("/etc/libvirt/qemu/web.xml", WEB)
    host.write("/run/libvirt/qemu/web.xml", f"<domstatus pid='900'>{WEB}</domstatus>")
    host.write("/proc/900/comm", "qemu\n")
    (tmp_path / "base.xml").write_text(WEB)
    tasks = [{"include_role": {"name": "ccx.epyc.guests"}}, {"assert": {"that": "guests_to_restart == ['web']"}}]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    variables = {
        "epyc_sysroot": host.root,
        "epyc_guests": [guest("web", 4), guest("db", 2, base_xml="{{ lookup('file', 'base.xml') }}")],
    }
    done = playbook("play.yml", {"one": variables}, tmp_path, "--diff")
    assert done.returncode == 0, done.stdout + done.stderr
    assert '+    <vcpupin vcpu="1" cpuset="8"/>' in done.stdout
    assert "sesame" not in done.stdout
    assert "<name>db</name>" in host.read("/etc/libvirt/qemu/db.xml")
