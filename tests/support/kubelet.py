# SPDX-License-Identifier: GPL-3.0-or-later
"""A host with a model of kubelet 1.34, which starts and fails as the real one does in tests/vm/test_kubernetes.py."""

import json
import re
import uuid

import yaml

from ansible_collections.ccx.epyc.plugins.module_utils.cli import main
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from tests.support.rebooting import GrubHost

CONFIG = "/var/lib/kubelet/config.yaml"
CPU_STATE = "/var/lib/kubelet/cpu_manager_state"
MEMORY_STATE = "/var/lib/kubelet/memory_manager_state"
DROP_IN = "/etc/epyc/kubelet.conf.d/zz-epyc.conf"
UNIT_DROP_INS = "/etc/systemd/system/kubelet.service.d"
_RUNS = "/run/systemd/units/invocation:kubelet.service"
_POD = "/sys/fs/cgroup/kubepods.slice/kubepods-pod0a_1b.slice"
_KUBEADM = """[Service]
Environment="KUBELET_CONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS \\
    $KUBELET_EXTRA_ARGS
"""


class Node(GrubHost):
    def __init__(self, root):
        super().__init__(root)
        self.write("/usr/lib/systemd/system/kubelet.service", "[Service]\nExecStart=/usr/bin/kubelet\n")
        self.write("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", _KUBEADM)
        self.write(CONFIG, "kind: KubeletConfiguration\n")
        # What it runs with; None while it is down.
        self.config, self.error, self.starts = None, "", 0
        self.is_ready = lambda config: True
        self.start_kubelet()

    def run_pod(self):
        self.write(f"{_POD}/cgroup.events", "populated 1\nfrozen 0\n")
        self.write(f"{_POD}/cgroup.procs", "77\n")

    def start_kubelet(self):
        self.stop_kubelet()
        self.starts += 1
        config = yaml.safe_load(self.read(CONFIG))
        unit = "".join(path.read_text() for path in self.file(UNIT_DROP_INS).glob("*.conf"))
        for folder in re.findall(r"--config-dir=(\S+)", unit):
            for path in sorted(self.file(folder).iterdir()):
                for key, value in yaml.safe_load(path.read_text()).items():
                    config[key] = {**config.get(key, {}), **value} if isinstance(value, dict) else value
        states = {
            CPU_STATE: {"policyName": config.get("cpuManagerPolicy", "none"), "kept": config.get("reservedSystemCPUs")},
            MEMORY_STATE: {"policyName": config.get("memoryManagerPolicy", "None")},
        }
        if "memoryManagerPolicy" in config:
            nodes = sorted(self.root.glob("sys/devices/system/node/node*/hugepages/*/nr_hugepages"))
            states[MEMORY_STATE]["machineState"] = [path.read_text() for path in nodes]
        self.error = self._refusal(config, states)
        if not self.error:
            for path, state in states.items():
                self.write(path, json.dumps(state))
            self.config = config
            self.file(_RUNS).parent.mkdir(parents=True, exist_ok=True)
            self.file(_RUNS).symlink_to(uuid.uuid4().hex)

    def _refusal(self, config, states):
        if any(self.file(path).exists() and json.loads(self.read(path)) != state for path, state in states.items()):
            return "could not restore state from checkpoint"
        if config.get("cpuManagerPolicyOptions") and False in config.get("featureGates", {}).values():
            return "CPU Manager Policy Beta-level Options not enabled"
        nodes = (one["numaNode"] for one in config.get("reservedMemory", []))
        if not all(self.file(f"/sys/devices/system/node/node{node}").exists() for node in nodes):
            return "the reserved memory configuration references a NUMA node that does not exist"
        return ""

    def stop_kubelet(self):
        self.config = None
        self.file(_RUNS).unlink(missing_ok=True)

    def execute(self, program, *args):
        if args[-1:] == ("kubelet.service",):
            self.start_kubelet() if args[0] == "start" else self.stop_kubelet()
        super().execute(program, *args)

    def _open(self, root):
        host = super()._open(root)
        other = host.query
        host.wait_until = lambda *_: None
        host.has_systemd = lambda: True
        host.query = lambda argv, *more, **named: self._answer(" ".join(argv)) or other(argv, *more, **named)
        return host

    def _answer(self, command):
        status = str(bool(self.config and self.is_ready(self.config)))
        ready = {"type": "Ready", "status": status, "lastHeartbeatTime": str(self.starts)}
        answers = {
            "kubelet --version": "Kubernetes v1.34.3",
            "SubState": f"InvocationID={self.starts}\nSubState={'auto-restart' if self.error else 'running'}",
            "journalctl": f"E1229 03:50:01.1 7 run.go:72] {self.error}" if self.error else "",
            "auth whoami": "system:node:guest",
            "/nodes/guest": json.dumps({"status": {"conditions": [ready]}}),
        }
        return next((Completed(0, text, "") for asked, text in answers.items() if asked in command), None)

    def _start(self, line, bios):
        super()._start(line, bios)
        self.stop_kubelet()
        if self.file("/etc/systemd/system/sysinit.target.wants/epyc-workloads.service").is_symlink():
            assert main(["restore", "workloads", str(self.root)]) == 0
        for path in self.file("/etc/tmpfiles.d").glob("*.conf"):
            for name in re.findall(r'(?m)^r! "(.*)"', path.read_text()):
                self.file(name).unlink(missing_ok=True)
        self.start_kubelet()
