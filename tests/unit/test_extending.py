# SPDX-License-Identifier: GPL-3.0-or-later
"""The examples of docs/extending.md, applied to a copy of the project."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.site import CHECKOUT

_, SETTING, RESOURCE, LOADER, _ = (CHECKOUT / "docs/extending.md").read_text().split("\n## ")
EXAMPLE_TEST = re.findall(r"(?s)```python\n(.*?)```", RESOURCE)[0]
LOADER_TEST = """
import shutil
from tests.support.site import Site

def test_the_line_is_edited_and_put_back(simulated):
    host = Site(simulated())
    shutil.rmtree(host.root / "boot")
    shutil.rmtree(host.root / "etc/default")
    host.write("/proc/cmdline", "root=/dev/sda1 quiet")
    host.write("/boot/cmdline.txt", "root=/dev/sda1 quiet")
    assert list(host.site(kernel_args=["nomce"]).pending) == ["nomce"]
    assert host.read("/boot/cmdline.txt") == "root=/dev/sda1 quiet nomce"
    host.revert()
    assert host.read("/boot/cmdline.txt") == "root=/dev/sda1 quiet"
"""


def changes(section):
    return re.findall(r"(?s)```diff\n--- (\S+)\n(.*?)```", section)


class Copy:
    def __init__(self, folder):
        self.root = folder / "ansible_collections/ccx/epyc"
        shutil.copytree(CHECKOUT, self.root, ignore=shutil.ignore_patterns(".*", "__pycache__", "epyc-report"))
        self.environment = {**os.environ, "PYTHONPATH": str(folder)}

    def follow(self, section):
        for name, diff in changes(section):
            path = self.root / name
            text = path.read_text() if path.exists() else ""
            for hunk in diff.split("@@\n"):
                old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != other) for other in "+-")
                assert text.count(old) == 1, f"{name} no longer has:\n{old}"
                text = text.replace(old, new)
            path.write_text(text)
        self.run("tools.generate")

    def run(self, *argv):
        command = [sys.executable, "-m", *argv]
        done = subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def test(self, source, *others):
        (self.root / "tests/unit/test_example.py").write_text(source)
        self.run("pytest", "-q", "--basetemp=.hosts", "tests/unit/test_example.py", *others)


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_a_new_resource_takes_three_source_files():
    assert len(changes(RESOURCE)) == 3


def test_the_setting_and_then_the_resource_work_as_written(copy):
    has_sample = "tests/unit/change/test_formats.py::test_every_kind_has_a_sample_in_the_current_format"
    copy.follow(SETTING)
    copy.test(EXAMPLE_TEST)
    (copy.root / "tests/unit/change/formats/record-2-read-ahead.json").unlink()
    copy.follow(RESOURCE)
    with pytest.raises(AssertionError, match="add a record of format"):
        copy.run("pytest", "-q", has_sample)
    copy.test(EXAMPLE_TEST)
    copy.run("pytest", "-q", has_sample, "tests/unit/change/test_registry.py")


def test_the_loader_works_as_written(copy):
    copy.follow(LOADER)
    copy.test(LOADER_TEST, "tests/unit/boot/test_loader_classes.py")
