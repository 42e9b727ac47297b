# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated Proxmox host: the stand-in for qm, and files in /proc for the threads of its running VMs."""

import shutil

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.qm import Qm, QmError
from tests.support.site import Site


class Proxmox(Site):
    def __init__(self, root):
        node = self
        # The arguments of each `qm set`, and the options that it changed in a running VM.
        self.sets, self.plugged = [], set()

        class WithQm(Sysroot):
            def can_run(self, argv):
                return argv[0] in ("qm", "taskset")

            def run(self, argv, timeout=600, stdin=""):
                if not self.can_run(argv):
                    return super().run(argv)
                getattr(node, f"_{argv[0]}")(*argv[1:])
                return Completed(0, "", "")

        super().__init__(root, WithQm)
        (self.root / "etc/pve/qemu-server").mkdir(parents=True, exist_ok=True)

    def _qm(self, verb, vmid, *words):
        assert verb == "set"
        self.sets.append([vmid, *words])
        try:
            self.plugged |= self.qm(int(vmid)).set(*words)
        except QmError as error:
            raise EpycError(f"qm failed: {error}") from None

    def _taskset(self, *words):
        assert words[:2] == ("--pid", "--cpu-list")
        self.move(int(words[3]), words[2])

    def qm(self, vmid):
        return Qm(self.root, vmid)

    def create(self, vmid, more="", **options):
        lines = "".join(f"{key}: {options[key]}\n" for key in sorted(options))
        self.write(f"/etc/pve/qemu-server/{vmid}.conf", lines + more)

    def text(self, vmid):
        return self.qm(vmid).file.read_text()

    def start(self, vmid):
        """Gives the huge pages that it takes. The process is VMID000, and a worker and the vCPUs follow it."""
        vm, pid = self.qm(vmid), vmid * 1000
        vm.apply()
        command, pages = vm.command(), vm.pages()
        self.write(f"/run/qemu-server/{vmid}.pid", f"{pid}\n")
        self.write(f"/proc/{pid}/cmdline", "\0".join(command[command.index("/usr/bin/kvm") :]))
        self.write(f"/proc/{pid}/comm", "kvm\n")
        for thread, name in enumerate(["kvm", "worker", *(f"CPU {n}/KVM" for n in range(vm.vcpus))], pid):
            self.write(f"/proc/{pid}/task/{thread}/comm", f"{name}\n")
            self.move(thread, vm.conf.get("affinity") or self.read("/sys/devices/system/cpu/online"))
        return pages

    def stop(self, vmid):
        shutil.rmtree(self.root / f"proc/{vmid * 1000}")
        self.qm(vmid).pidfile.unlink()
        self.qm(vmid).apply()

    def move(self, thread, cpus):
        self.write(f"/proc/{thread // 1000 * 1000}/task/{thread}/status", f"Cpus_allowed_list:\t{cpus}\n")

    def threads(self, vmid):
        """The CPUs of each, by its name."""
        tasks = (self.root / f"proc/{vmid * 1000}/task").iterdir()
        return {(task / "comm").read_text().strip(): (task / "status").read_text().split()[1] for task in tasks}

    def migrate_away(self, vmid, node="pve2"):
        folder = self.root / f"etc/pve/nodes/{node}/qemu-server"
        folder.mkdir(parents=True, exist_ok=True)
        self.qm(vmid).file.rename(folder / f"{vmid}.conf")
