"""Runs the controller's and the host's code in one process, on a sysroot; and real playbooks where that matters."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError, explain
from ansible_collections.ccx.epyc.plugins.module_utils.service import change
from ansible_collections.ccx.epyc.plugins.module_utils.state.snapshot import read_facts, read_state
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from ansible_collections.ccx.epyc.plugins.plugin_utils.planning.planner import Planner
from ansible_collections.ccx.epyc.plugins.plugin_utils.preflight import check_host
from ansible_collections.ccx.epyc.plugins.plugin_utils.roles.planners import PLANNERS, whole_plan
from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.resolve import Settings
from ansible_collections.ccx.epyc.plugins.plugin_utils.settings.setting import HOST_ROLES
from ansible_collections.ccx.epyc.plugins.plugin_utils.target import Target

CHECKOUT = Path(__file__).parents[2]
# `make test-versions` sets these.
ANSIBLE_BIN = Path(os.environ.get("EPYC_TEST_ANSIBLE_BIN") or Path(sys.executable).parent)
HOST_PYTHON = os.environ.get("EPYC_TEST_HOST_PYTHON") or sys.executable


def settings(**values):
    """Settings by their names without the prefix."""
    return Settings({f"epyc_{name}": value for name, value in values.items()})


def through_json(value):
    return json.loads(json.dumps(value))


def with_state(topology, **state):
    """Facts for a bare topology: an idle, untouched host, but for the keys given. Mappings are merged."""
    blank = read_state(Sysroot(str(Path(__file__).parent)))
    merged = {name: {**blank[name], **value} if isinstance(value, dict) else value for name, value in state.items()}
    return {**topology, "state": {**blank, **merged}}


def planner(facts, whole_host=True, **values):
    return Planner(facts if "state" in facts else with_state(facts), settings(**values), whole_host)


def plan(facts, **values):
    return through_json(whole_plan(planner(facts, **values)))


class Run:
    """What a play did to a host."""

    def __init__(self, results, target):
        self.results = results
        self.changed = any(result["changed"] for result in results)
        self.outcomes = [outcome for result in results for outcome in result["outcomes"]]
        self.not_run = [command for result in results for command in result.get("not_run", [])]
        self.notices = [notice for result in results for notice in result.get("notices", [])]
        self.pending = target.known_facts["state"]["pending"] if target.known_facts else results[-1]["pending"]

    def having(self, status):
        return {outcome["item"]: outcome for outcome in self.outcomes if outcome["status"] == status}


class Site:
    """A host under `root`. `open_host` lets a test put in a Sysroot that behaves as a kernel or a tool would."""

    def __init__(self, root, open_host=Sysroot):
        self.root = Path(root)
        self.open_host = open_host
        self.calls = []

    def target(self, check=False, **values):
        def call(module, args):
            self.calls.append(module)
            host = self.open_host(str(self.root))
            try:
                if "request" not in args:
                    return through_json({"ansible_facts": {"epyc": read_facts(host)}})
                return through_json(change(host, through_json(args), check, with_diff=True))
            except (EpycError, OSError) as error:
                return {"failed": True, "msg": explain(error)}

        return Target(settings(**values), call, check_mode=check)

    def facts(self):
        return self.target().facts()

    def plan(self, **values):
        return plan(self.facts(), **values)

    def site(self, check=False, **values):
        target = self.target(check, **values)
        known = self._checked(target).results
        results = (target.take_over(known[role]) if role in known else target.tune(role, True) for role in PLANNERS)
        return Run(list(map(_passed, results)), target)

    def check_host(self, **values):
        """As the playbook `plan`, which also tries the plan on the host."""
        return self._checked(self.target(**values))

    def _checked(self, target):
        checked = check_host(target)
        if checked.refusals or checked.denied:
            raise EpycError("\n".join(checked.refusals + checked.denied))
        return checked

    def role(self, role, check=False, **values):
        target = self.target(check, **values)
        return Run([_passed(target.tune(role))], target)

    def verify(self, **values):
        target = self.target(**values)
        return Run([_passed(target.verify())], target)

    def revert(self, *roles, check=False):
        target = self.target(check)
        return Run([_passed(target.revert(roles or HOST_ROLES))], target)

    def read(self, path):
        return (self.root / path.lstrip("/")).read_text().strip()

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = file.stat().st_mode if file.exists() else 0o644
        file.unlink(missing_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def tree(self):
        """Every name under the root, with its mode and content or link target."""
        found = {}
        for folder, folders, files in os.walk(self.root):
            for path in (Path(folder, name) for name in folders + files):
                body = os.readlink(path) if path.is_symlink() else None if path.is_dir() else path.read_bytes()
                found[f"/{path.relative_to(self.root)}"] = (path.lstat().st_mode, body)
        return found


def _passed(result):
    if result.get("failed"):
        raise EpycError(result["msg"])
    return result


def ansible(tool, *arguments, cwd, env=None):
    """Run one of Ansible's commands. A deprecation warning of our making fails the test."""
    environment = {
        **os.environ,
        "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / ".cache"),
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_NOCOLOR": "1",
        **(env or {}),
    }
    command = [ANSIBLE_BIN / tool, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    warnings = re.findall(r"\[DEPRECATION WARNING\]: (.*)", done.stderr)
    # ansible-core 2.16 warns of the task that it adds itself to check a role's argument spec.
    assert [warning for warning in warnings if "Using a mapping for `action`" not in warning] == [], done.stderr
    return done


def playbook(name, hosts, cwd, *options, env=None):
    """Run a real playbook over a local connection. `hosts` maps each name to its variables, with `epyc_sysroot`."""
    assert all(variables.get("epyc_sysroot", "/") != "/" for variables in hosts.values())
    local = {"ansible_connection": "local", "ansible_python_interpreter": HOST_PYTHON}
    inventory = Path(cwd, "inventory.json")
    inventory.write_text(json.dumps({"all": {"vars": local, "hosts": hosts}}, default=str))
    env = {"ANSIBLE_INJECT_FACT_VARS": "0", **(env or {})}
    return ansible("ansible-playbook", "-i", inventory, name, *options, cwd=cwd, env=env)


def recap(done, host):
    line = re.search(rf"^{host} +: (ok=.*)", done.stdout, re.MULTILINE)
    assert line, done.stdout + done.stderr
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line[1])}
