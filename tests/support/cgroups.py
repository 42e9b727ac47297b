# SPDX-License-Identifier: GPL-3.0-or-later
"""A sysroot on which `systemctl daemon-reload` and `taskset` have the effect that they have on a booted host."""

import re
import shutil
from pathlib import Path

from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from tests.support.live import LiveSysroot


class LiveCgroups(LiveSysroot):
    """As on a real kernel, a cgroup keeps its CPUs when the setting is merely dropped."""

    def run(self, argv, timeout=600, stdin=""):
        if list(argv) == ["systemctl", "daemon-reload"]:
            self.realise()
        elif argv[0] == "taskset":
            Path(self.path(f"/proc/{argv[-1]}/status")).write_text(f"Cpus_allowed_list:\t{argv[-2]}\n")
        return Completed(0, "", "")

    def poke(self, path, value):
        super().poke(path, value)
        if path.endswith("/cpuset.cpus"):
            super().poke(f"{path}.effective", value)

    def realise(self):
        for procs in Path(self.root, "sys/fs/cgroup").glob("**/cgroup.procs"):
            files = [
                file
                for base in ("etc", "run")
                for file in Path(self.root, base, "systemd/system").glob(f"{procs.parent.name}.d/*.conf")
            ]
            text = "".join(file.read_text() for file in sorted(files, key=lambda file: file.name))
            lists = re.findall(r"^AllowedCPUs=(.+)", text.rpartition("AllowedCPUs=\n")[2], re.MULTILINE)
            for name in ("cpuset.cpus", "cpuset.cpus.effective") if lists else ():
                procs.with_name(name).write_text(",".join(lists) + "\n")


def start_service(host, unit, pid, cpus="0-15", parent="system.slice"):
    """Start it, or start it again: systemd gives each run an id of its own."""
    link = host.root / f"run/systemd/units/invocation:{unit}"
    link.unlink(missing_ok=True)
    link.symlink_to(f"{pid:032x}")
    host.write(f"/sys/fs/cgroup/{parent}/{unit}/cgroup.procs", f"{pid}\n")
    host.write(f"/proc/{pid}/status", f"Cpus_allowed_list:\t{cpus}\n")


def to_cgroup_v1(root):
    """Move a simulated host's units to the named hierarchy, and give their processes every CPU."""
    top = root / "sys/fs/cgroup"
    (top / "systemd").mkdir()
    for name in ("init.scope", "system.slice", "user.slice"):
        shutil.move(top / name, top / "systemd" / name)
    every = (top / "cpuset.cpus.effective").read_text()
    for name in ("cgroup.controllers", "cpuset.cpus.effective"):
        (top / name).unlink()
    for procs in top.glob("systemd/system.slice/*/cgroup.procs"):
        process = root / "proc" / procs.read_text().strip()
        process.mkdir(exist_ok=True)
        (process / "status").write_text(f"Cpus_allowed_list:\t{every}")
    return root
