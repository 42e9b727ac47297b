# SPDX-License-Identifier: GPL-3.0-or-later
"""A QEMU guest that boots through its own loader, and is reached over SSH on loopback."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import images
from .machine import TWO_NODES, XEN, Machine
from .recipes import RECIPES
from .system import OVMF, HostError, tail

USER = "tester"
BOOT_SECONDS = 600
# More than an image takes, so that a test can add partitions.
_DISK = "6G"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def accelerator() -> str:
    """KVM where the CPU backs it. Some sandboxes have a /dev/kvm that opens and cannot run a stock kernel."""
    if chosen := os.environ.get("EPYC_TEST_ACCEL"):
        return chosen
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if flags & {"svm", "vmx"} and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "kvm"
    # With a thread per vCPU, QEMU 7.2 uses more CPU time and now and then crashes while the guest probes PCI.
    return "tcg,thread=single"


class Guest:
    """All its state is in `directory`, so another process can reach or stop a guest that this one started."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name = name
        self.directory = directory.resolve()
        self.serial_log = self.directory / "serial.log"
        self.ssh_config = self.directory / "ssh_config"
        self._overlay = self.directory / "disk.qcow2"
        self._pid_file = self.directory / "qemu.pid"

    def start(self, recipe: str = "base", machine: Machine | None = None, *, detach: bool = False) -> None:
        """Power on from a fresh disk, without waiting. Unless detached, the guest ends with this process."""
        if self._pid():
            raise HostError(f"The guest {self.name} is already running, from {self.directory}")
        disk = images.disk(recipe)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.serial_log.write_text("")
        subprocess.run(
            ["qemu-img", "create", "-qf", "qcow2", "-F", "raw", "-b", disk, self._overlay, _DISK], check=True
        )
        port = _free_port()
        self._write_ssh_config(port)
        command = [
            *([] if detach else ["setpriv", "--pdeathsig", "KILL"]),
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-accel", accelerator()),
            *("-machine", "q35,sata=off,smbus=off,i8042=off,vmport=off", "-serial", f"file:{self.serial_log}"),
            *("-drive", f"if=none,id=root,file={self._overlay},cache=unsafe"),
            *("-device", "virtio-blk-pci,bus=pcie.0,drive=root,bootindex=0,num-queues=1"),
            *("-netdev", f"user,id=mgmt,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"),
            *("-device", "virtio-net-pci,bus=pcie.0,netdev=mgmt,romfile="),
            *(machine or (XEN if recipe == "xen" else TWO_NODES)).arguments(),
        ]
        if RECIPES[recipe].uefi:
            variables = shutil.copy(OVMF / "OVMF_VARS_4M.fd", self.directory)
            command += ["-drive", f"if=pflash,format=raw,readonly=on,file={OVMF / 'OVMF_CODE_4M.fd'}"]
            command += ["-drive", f"if=pflash,format=raw,file={variables}"]
        with (self.directory / "qemu.log").open("w") as log:
            qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        self._pid_file.write_text(str(qemu.pid))

    def wait(self, *, after: str = "", timeout: float = BOOT_SECONDS) -> None:
        """Wait until a boot has finished: any boot, or one that follows the `boot_id()` given as `after`."""
        finished = f'[ "$({BOOT_ID})" != "{after}" ] && systemctl is-system-running --wait'
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            time.sleep(1)
            if not self._pid():
                raise HostError(f"The guest {self.name} has stopped:\n{tail(self.directory / 'qemu.log')}")
            with contextlib.suppress(subprocess.TimeoutExpired):
                state = self.ssh(finished, root=False, timeout=deadline - time.monotonic()).stdout.strip()
                if state in ("running", "degraded"):
                    return
        raise HostError(f"{self.name} did not boot in {timeout} s. {self.serial_log} ends:\n{tail(self.serial_log)}")

    def ssh(
        self, command: str, *, root: bool = True, stdin: str = "", timeout: float = 600
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell command, whatever its exit status."""
        argv = self.ssh_command(f"sudo sh -c {shlex.quote(command)}" if root else command)
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=timeout)

    def run(self, command: str, *, root: bool = True, stdin: str = "", timeout: float = 600) -> str:
        """The stripped output of a shell command that must succeed."""
        done = self.ssh(command, root=root, stdin=stdin, timeout=timeout)
        if done.returncode:
            raise HostError(f"`{command}` on {self.name} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def write(self, path: str, text: str) -> None:
        self.run(f"install -D -m 644 /dev/stdin {shlex.quote(path)}", stdin=text)

    def boot_id(self) -> str:
        return self.run(BOOT_ID, root=False)

    def reboot(self, timeout: float = BOOT_SECONDS) -> None:
        before = self.boot_id()
        self.ssh("systemctl reboot")
        self.wait(after=before, timeout=timeout)

    def serial(self) -> str:
        """The console's output over every boot so far."""
        return self.serial_log.read_text(errors="replace")

    def stop(self) -> None:
        """Power off and discard the disk. The logs stay."""
        if pid := self._pid():
            os.kill(pid, signal.SIGKILL)
        self._pid_file.unlink(missing_ok=True)
        self._overlay.unlink(missing_ok=True)

    def ssh_command(self, *words: str) -> list[str]:
        return ["ssh", "-F", str(self.ssh_config), self.name, *words]

    def host_vars(self) -> dict[str, str]:
        """What Ansible needs to reach this guest as an ordinary user who may use sudo."""
        return {
            "ansible_ssh_args": f"-F {shlex.quote(str(self.ssh_config))}",
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_pipelining": "true",
            "ansible_ssh_timeout": "30",
        }

    def _pid(self) -> int | None:
        """QEMU's process id, if it is alive and not since given to another program."""
        try:
            pid = int(self._pid_file.read_text())
            return pid if os.fsencode(self._overlay) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except OSError:
            return None

    def _write_ssh_config(self, port: int) -> None:
        settings = {
            "HostName": "127.0.0.1",
            "Port": port,
            "User": USER,
            "IdentityFile": f'"{images.ssh_key()}"',
            "IdentitiesOnly": "yes",
            "BatchMode": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            "KexAlgorithms": "curve25519-sha256",
            "Ciphers": "chacha20-poly1305@openssh.com",
            "ConnectTimeout": 10,
            # A guest that panics never closes its connections.
            "ServerAliveInterval": 5,
            "ServerAliveCountMax": 24,
            "ControlMaster": "auto",
            "ControlPersist": "10m",
            # A socket's path must be short.
            "ControlPath": f"{tempfile.gettempdir()}/epyc-ssh-%i-%p",
        }
        self.ssh_config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
