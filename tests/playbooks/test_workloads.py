# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `workloads` in someone else's play, and the playbook `benchmark`, on a sysroot."""

from tests.support.site import playbook

PLAYS = """
- hosts: all
  gather_facts: false
  roles:
    - role: ccx.epyc.workloads
      epyc_workloads: openmp
      epyc_reserved: {ccxs: 1}
- import_playbook: ccx.epyc.benchmark
"""


def test_the_role_writes_both_copies_and_the_benchmark_lists_its_tests(simulated, tmp_path):
    root = simulated()
    (tmp_path / "plays.yml").write_text(PLAYS)
    done = playbook("plays.yml", {"a": {"epyc_sysroot": root, "epyc_benchmark_serial": "2"}}, tmp_path)
    assert done.returncode == 0, done.stdout
    installed = (root / "etc/epyc/openmp.env").read_text()
    assert "OMP_PLACES={2:2,10:2},{4:2,12:2},{6:2,14:2}\n" in installed
    assert (tmp_path / "epyc-report/a/openmp.env").read_text() == installed
    assert (tmp_path / "epyc-report/a/slurm.conf").exists() and not (root / "etc/epyc/slurm.conf").exists()
    assert "triad, per L3: CPUs 0-15, arrays of 1536M" in done.stdout
