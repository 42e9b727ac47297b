# SPDX-License-Identifier: GPL-3.0-or-later
"""`epyc-run` as an ordinary user, with stand-ins that print their arguments. tests/vm/test_tuned.py runs it as root."""

import subprocess

import pytest

from ansible_collections.ccx.epyc.plugins.plugin_utils.rendering import render


@pytest.fixture
def epyc_run(tmp_path):
    def run(*arguments, taskset='[ "$3" = true ] || printf "<%s>" "$@"'):
        for name, body in {"id": "echo ada", "taskset": taskset, "runuser": ""}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        script = render("reserved_cores/epyc-run.j2", cpus="2-7", slice="workload.slice", stood_down=tmp_path / "stale")
        command = ["/bin/sh", "-c", script, "epyc-run", *arguments]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    return run


def test_arguments_stay_text(epyc_run):
    assert epyc_run("--", "-x", "a b", "$(id)", "").stdout == "<--cpu-list><2-7><-x><a b><$(id)><>"


@pytest.mark.parametrize("option", [["--user", "ada"], ["--user=ada"]])
def test_a_user_can_be_named(epyc_run, option):
    assert epyc_run(*option, "make").stdout.endswith("/runuser><-u><ada><--><make>")


@pytest.mark.parametrize("arguments", [[], ["--user"], ["--user", "ada"], ["--cpus", "3", "make"]])
def test_bad_arguments_get_the_usage(epyc_run, arguments):
    done = epyc_run(*arguments)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")


def test_a_confined_session_is_told_what_would_work(epyc_run):
    done = epyc_run("make", taskset="exit 1")
    assert done.returncode == 1
    assert "sudo epyc-run --user ada COMMAND" in done.stderr


def test_a_stale_cpu_list_is_not_used(epyc_run, tmp_path):
    (tmp_path / "stale").touch()
    done = epyc_run("id")
    assert done.stdout == "ada\n"
    assert "layout changed" in done.stderr
