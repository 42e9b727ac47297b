#!/usr/bin/python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""A stand-in for Proxmox's `qm set`, `qm start` and `qm stop`, modelled on qemu-server 9.2.6.

It shares no code with the collection, and runs in a guest as a program. Each method names the routines whose
behaviour it follows. Disks, networks, permissions and clusters are left out.
"""

import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

RANGES = r"\d+(-\d+)?(;\d+(-\d+)?)*"
CELL_KEYS = {"cpus": RANGES, "hostnodes": RANGES, "memory": r"\d+", "policy": "preferred|bind|interleave"}
FORMATS = {
    **dict.fromkeys(("sockets", "cores", "vcpus"), r"[1-9]\d*"),
    **dict.fromkeys(("numa", "keephugepages"), "[01]"),
    **dict.fromkeys(("name", "hookscript", "hotplug", "args", "cpu", *(f"numa{n}" for n in range(8))), ".+"),
    "balloon": r"\d+",
    "memory": r"(current=)?\d+",
    "hugepages": "any|2|1024",
    "affinity": r"\d+(-\d+)?(,\d+(-\d+)?)*",
}


class QmError(Exception):
    pass


def die_if(condition, message):
    if condition:
        raise QmError(message)


def megabytes(value):
    return int((value or "512").removeprefix("current="))


def cell_of(value):
    cell = dict(part.split("=") for part in value.split(","))
    die_if("cpus" not in cell, "cpus: property is missing and it is not optional")
    for key, text in cell.items():
        die_if(not re.fullmatch(CELL_KEYS.get(key, "$^"), text), f"format error in {key}")
    return cell


class Qm:
    def __init__(self, root, vmid):
        self.root, self.vmid = Path(root), vmid
        self.file = self.root / f"etc/pve/qemu-server/{vmid}.conf"
        self.pidfile = self.root / f"run/qemu-server/{vmid}.pid"
        die_if(not self.file.exists(), f"Configuration file 'qemu-server/{vmid}.conf' does not exist")
        self.load()

    def load(self):
        """parse_vm_config"""
        self.notes, self.sections = [], {"": {}}
        section = self.sections[""]
        for line in filter(None, self.file.read_text().splitlines()):
            if line.startswith("#"):
                self.notes.append(line)
            elif line.startswith("["):
                section = self.sections.setdefault(line, {})
            else:
                key, value = line.split(":", 1)
                section[key] = value.strip()
        self.conf, self.pending = self.sections.pop(""), self.sections.pop("[PENDING]", {})
        self.deletes = set(filter(None, self.pending.pop("delete", "").split(",")))

    def save(self):
        """write_vm_config"""
        pending = {**self.pending, **({"delete": ",".join(sorted(self.deletes))} if self.deletes else {})}
        lines = list(self.notes)
        for header, section in {"": self.conf, **({"[PENDING]": pending} if pending else {}), **self.sections}.items():
            lines += ["", header] if header else []
            lines += [f"{key}: {section[key]}" for key in sorted(section)]
        self.file.write_text("\n".join(lines) + "\n")

    def plugs(self, what):
        return what in self.conf.get("hotplug", "").split(",")

    def set(self, *words):
        """update_vm_api, cleanup_pending and vmconfig_hotplug_pending. Gives what it changed in a running VM."""
        given = {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
        die_if(not given, "no options specified")
        deletes = given.pop("delete").split(",") if "delete" in given else []
        for key in [*given, *deletes]:
            die_if(key not in FORMATS, f"unknown option '{key}'")
            die_if(key in given and key in deletes, f"you can't use '-{key}' and -delete {key}' at the same time")
        for key, value in given.items():
            die_if(not re.fullmatch(FORMATS[key], value), f"{key}: invalid format")
            if re.fullmatch(r"numa\d", key):
                cell_of(value)
        die_if("lock" in self.conf, f"VM is locked ({self.conf.get('lock')})")
        if "memory" in given or "balloon" in given:
            # Perl takes a pending 0 for no value.
            balloon = int(given.get("balloon", int(self.pending.get("balloon", 0)) or self.conf.get("balloon", 0)))
            memory = megabytes({**self.conf, **self.pending, **given}.get("memory"))
            die_if(balloon > memory, "balloon value too large (must be smaller than assigned memory)")
        coming = {key: value for key, value in self.pending.items() if key not in deletes} | given
        self.pending = {key: value for key, value in coming.items() if self.conf.get(key) != value}
        self.deletes = (self.deletes | set(deletes)) & self.conf.keys() - given.keys()
        changed = {*given, *deletes} & {*self.pending, *self.deletes}
        live = {key for key, what in (("vcpus", "cpu"), ("memory", "memory")) if key in changed and self.plugs(what)}
        runs = self.pidfile.exists()
        self.apply(live | {"name", "hookscript"} if runs else None)
        return live if runs else set()

    def apply(self, keys=None):
        """vmconfig_apply_pending"""
        for key in [key for key in self.deletes if keys is None or key in keys]:
            self.deletes.remove(key)
            del self.conf[key]
        self.conf.update({key: self.pending.pop(key) for key in list(self.pending) if keys is None or key in keys})
        self.save()

    def page_mb(self, size):
        """hugepages_size"""
        asked = self.conf["hugepages"]
        page = int(asked) if asked != "any" else 2 if size % 1024 else 1024
        die_if(size % page, f"Memory size {size} is not a multiple of the requested hugepages size {page}")
        return page

    def cells(self):
        """Memory::config, without pluggable modules."""
        conf, memory, sockets = self.conf, megabytes(self.conf.get("memory")), int(self.conf.get("sockets", 1))
        own = [cell_of(conf[f"numa{n}"]) for n in range(8) if f"numa{n}" in conf]
        die_if(own and self.plugs("memory"), "cannot enable memory hotplugging with custom NUMA topology")
        die_if("hugepages" in conf and conf.get("numa") != "1", "numa needs to be enabled to use hugepages")
        if conf.get("numa") != "1":
            return []
        total = sum(int(cell["memory"]) for cell in own)
        die_if(own and total != memory, "total memory for NUMA nodes must be equal to vm static memory")
        for cell in own:
            die_if("hostnodes" in cell and "policy" not in cell, "you need to define a policy for hostnode")
        cores = int(conf.get("cores", 1))
        spread = [{"cpus": f"{n * cores}-{(n + 1) * cores - 1}", "memory": memory // sockets} for n in range(sockets)]
        return own or spread

    def command(self):
        """config_to_command"""
        conf, sockets, cores = self.conf, int(self.conf.get("sockets", 1)), int(self.conf.get("cores", 1))
        self.vcpus = int(conf.get("vcpus", sockets * cores))
        die_if(self.vcpus > sockets * cores, "maxcpus must be equal to or greater than smp")
        words = ["/usr/bin/taskset", "--cpu-list", "--all-tasks", conf["affinity"]] if "affinity" in conf else []
        words += [
            "/usr/bin/kvm",
            "-id",
            str(self.vmid),
            "-name",
            f"{conf.get('name', f'vm{self.vmid}')},debug-threads=on",
        ]
        words += ["-no-shutdown", "-pidfile", f"/var/run/qemu-server/{self.vmid}.pid", "-daemonize", "-nodefaults"]
        words += ["-smp", f"{self.vcpus},sockets={sockets},cores={cores},maxcpus={sockets * cores}"]
        words += ["-m", str(megabytes(conf.get("memory")))]
        for index, cell in enumerate(self.cells()):
            backend = f"memory-backend-ram,id=ram-node{index},size={cell['memory']}M"
            if "hugepages" in conf:
                path = f"/run/hugepages/kvm/{self.page_mb(int(cell['memory'])) << 10}kB"
                backend = f"{backend.replace('-ram', '-file', 1)},mem-path={path},share=on,prealloc=yes"
            backend += f",host-nodes={cell['hostnodes']},policy={cell['policy']}" if "hostnodes" in cell else ""
            cpus = cell["cpus"].replace(";", ",cpus=")
            words += ["-object", backend, "-numa", f"node,nodeid={index},cpus={cpus},memdev=ram-node{index}"]
        return words + shlex.split(conf.get("args", ""))

    def pages(self):
        """hugepages_topology: the counts by size in kB and host node."""
        counts = Counter()
        for index, cell in enumerate(self.cells() if "hugepages" in self.conf else []):
            node, page = cell.get("hostnodes", str(index)), self.page_mb(int(cell["memory"]))
            die_if(not re.fullmatch(r"\d", node), "more than 1 hostnode value in numa node is not supported")
            counts[page << 10, int(node)] += int(cell["memory"]) // page
        return counts


class LiveQm(Qm):
    """On a running system. QEMU is emulated and paused, and has no display."""

    def start(self):
        """vm_start_nolock"""
        die_if(self.pidfile.exists(), f"VM {self.vmid} already running")
        self.apply()
        self.hook("pre-start")
        command, scope = self.command(), f"{self.vmid}.scope"
        # Only Proxmox's own build of QEMU has this option.
        del command[command.index("-id") : command.index("-id") + 2]
        for verb in ("reset-failed", "stop"):
            subprocess.run(["systemctl", verb, scope], capture_output=True)
        deadline, manager = time.monotonic() + 20, ["org.freedesktop.systemd1", "/org/freedesktop/systemd1"]
        ask = ["busctl", "call", *manager, "org.freedesktop.systemd1.Manager", "GetUnit", "s", scope]
        while subprocess.run(ask, capture_output=True).returncode == 0:
            die_if(time.monotonic() > deadline, "timeout waiting on systemd")
        self.allocate()
        self.pidfile.parent.mkdir(exist_ok=True)
        properties = ["KillMode=process", "SendSIGKILL=no", "TimeoutStopSec=infinity", "CPUWeight=100"]
        properties += ["After=dbus.service", "Before=pve-ha-lrm.service pve-guests.service"]
        enter = ["systemd-run", "--quiet", "--scope", f"--unit={scope}", "--slice=qemu.slice"]
        enter += [f"--property={one}" for one in properties]
        if subprocess.run(
            [*enter, *command, "-accel", "tcg,thread=multi,tb-size=8", "-display", "none", "-S"]
        ).returncode:
            self.pidfile.unlink(missing_ok=True)
            raise QmError("start failed: QEMU exited with code 1")
        for size, _ in self.pages() if self.conf.get("keephugepages") != "1" else ():
            # hugepages_pre_deallocate, with no plain count on the command line.
            Path(f"/sys/kernel/mm/hugepages/hugepages-{size}kB/nr_hugepages").write_text("0")
        self.hook("post-start")

    def allocate(self):
        """hugepages_mount and hugepages_allocate"""
        for (size, node), count in self.pages().items():
            mount = Path(f"/run/hugepages/kvm/{size}kB")
            if not mount.is_mount():
                mount.mkdir(parents=True, exist_ok=True)
                subprocess.run(["mount", "-t", "hugetlbfs", "-o", f"pagesize={size}k", "hugetlbfs", mount], check=True)
            pool = Path(f"/sys/devices/system/node/node{node}/hugepages/hugepages-{size}kB")
            total, free = (int((pool / name).read_text()) for name in ("nr_hugepages", "free_hugepages"))
            if count > free:
                (pool / "nr_hugepages").write_text(str(total + count - free))

    def hook(self, phase):
        """exec_hookscript"""
        if "hookscript" in self.conf:
            subprocess.run(
                [self.conf["hookscript"].replace("local:", "/var/lib/vz/"), str(self.vmid), phase], check=True
            )

    def stop(self):
        """vm_stop and vm_stop_cleanup"""
        pid = self.pidfile.read_text().strip()
        subprocess.run(["kill", pid], check=True)
        while Path(f"/proc/{pid}").exists():
            time.sleep(0.1)
        self.pidfile.unlink(missing_ok=True)
        self.apply()


if __name__ == "__main__":
    try:
        getattr(LiveQm("/", int(sys.argv[2])), sys.argv[1])(*sys.argv[3:])
    except QmError as error:
        sys.exit(str(error))
