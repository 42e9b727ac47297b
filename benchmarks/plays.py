# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs playbooks for the benchmarks, locally or over a private SSH connection to this machine."""

from __future__ import annotations

import getpass
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

CHECKOUT = Path(__file__).parents[1]
PING = "- hosts: all\n  gather_facts: false\n  tasks:\n    - ansible.builtin.ping:\n"


class Cost(NamedTuple):
    seconds: float
    # Of all its processes, which over a local connection include the modules.
    cpu_seconds: float
    # Of the largest process, which is the controller's main one.
    peak_mb: float


class Plays:
    def __init__(self, folder: Path, hosts: Mapping[str, Mapping[str, Any]]) -> None:
        self._folder, self._log = folder, folder / "ansible.log"
        inventory = {"all": {"hosts": hosts, "vars": {"ansible_python_interpreter": sys.executable}}}
        (folder / "inventory.json").write_text(json.dumps(inventory))

    def run(self, playbook: str, *options: str) -> Cost:
        command = [str(Path(sys.executable).with_name("ansible-playbook")), "-i", "inventory.json", playbook, *options]
        environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / ".cache"), "ANSIBLE_PIPELINING": "1"}
        start = time.perf_counter()
        with self._log.open("w") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise SystemExit(f"{playbook} failed:\n{self._log.read_text()}")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

    def module_calls(self, playbook: str) -> int:
        self.run(playbook, "-vvv")
        return self._log.read_text().count("Using module file")


@contextmanager
def over_ssh(folder: Path) -> Iterator[dict[str, str]]:
    """Host variables for a connection whose proxy command is an sshd of our own, so that nothing listens."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not sshd:
        raise SystemExit("sshd is missing; on Debian: apt-get install openssh-server")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
    )
    (folder / "ssh_config").write_text(
        f"ProxyCommand {sshd} -i -f {folder}/sshd_config\nUser {getpass.getuser()}\nIdentityFile {folder}/user\n"
        f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking accept-new\n"
        f"ControlMaster auto\nControlPath {folder}/control\nControlPersist 60\n"
    )
    try:
        yield {"ansible_host": "localhost", "ansible_ssh_args": f"-F {folder}/ssh_config"}
    finally:
        subprocess.run(["ssh", "-F", folder / "ssh_config", "-O", "exit", "localhost"], capture_output=True)
