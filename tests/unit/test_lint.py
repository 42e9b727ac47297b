"""`make lint` catches the slips that the types and the layers are there to catch."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.site import CHECKOUT

PLUGINS = "ansible_collections.ccx.epyc.plugins"
# Each slip follows the same line spelt rightly, which shows that the slip alone is the cause.
SLIPS = f"""\
from {PLUGINS}.module_utils.resources.knob import KnobItem
from {PLUGINS}.plugin_utils.action import EpycAction
from {PLUGINS}.plugin_utils.planning import memos
from {PLUGINS}.plugin_utils.planning.planner import Planner, Subject


def items(item: KnobItem) -> None:
    print(item["value"])
    print(item["valeu"])  # slip
    print(item.get("value"))
    print(item.get("valeu"))  # slip
    KnobItem(kind="knob", name="", value="", alternatives=[], missing="")
    KnobItem(kind="knbo", name="", value="", alternatives=[], missing="")  # slip


def settings(planner: Planner) -> None:
    print(planner.settings["thp"], planner.settings.get("thp"), planner.settings.is_explicit("thp"))
    print(planner.settings["tph"])  # slip
    print(planner.settings.get("tph"))  # slip
    print(planner.settings.is_explicit("tph"))  # slip
    planner.subject("thp", lambda mode: Subject([]))
    planner.subject("tph", lambda mode: Subject([]))  # slip
    for guest in planner.settings.get("guests") or []:
        print(guest["vcpus"])
        print(guest["vpcus"])  # slip


class Action(EpycAction):
    SETTINGS = ("sysroot", "report_dir")


class MisspeltAction(EpycAction):
    SETTINGS = ("sysroot", "report_dri")  # slip


def memo(planner: Planner) -> None:
    memos.RESERVED.write({{"cpus": "0"}})
    memos.RESERVED.write({{"cpsu": "0"}})  # slip
    if recorded := planner.memo(memos.RESERVED):
        print(recorded["cpus"])
        print(recorded["cpsu"])  # slip
"""


def test_mypy_finds_each_misspelt_name(tmp_path):
    source = tmp_path / "slips.py"
    source.write_text(SLIPS)
    command = [sys.executable, "-m", "mypy", "--cache-dir", str(tmp_path / "cache"), str(source)]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    found = {(Path(name).name, int(line)) for name, line in re.findall(r"(?m)^(.+?):(\d+): error:", done.stdout)}
    marked = {(source.name, number) for number, line in enumerate(SLIPS.splitlines(), 1) if line.endswith("# slip")}
    assert found == marked, done.stdout + done.stderr


def test_import_linter_finds_a_circle_of_packages(tmp_path):
    plugins = tmp_path / PLUGINS.replace(".", "/")
    shutil.copytree(CHECKOUT / "plugins", plugins, ignore=shutil.ignore_patterns("__pycache__"))
    # The package `guests` imports `planning` already.
    (plugins / "plugin_utils/planning/circle.py").write_text("from ..guests import placement\n")
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", CHECKOUT / ".importlinter"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path), "COLUMNS": "300"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "2 broken" in done.stdout
    assert f"{PLUGINS}.plugin_utils.planning.circle -> {PLUGINS}.plugin_utils.guests.placement" in done.stdout
