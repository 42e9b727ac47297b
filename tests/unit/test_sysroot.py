# SPDX-License-Identifier: GPL-3.0-or-later
import errno
import os

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot, open_host


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("outside\n")
    return tmp_path / "outside"


@pytest.fixture(params=["dots", "absolute file", "relative file", "absolute folder", "relative folder", "chain"])
def way_out(request, root, outside):
    """A path that would reach outside/file if it were only joined to the root."""
    (root / "etc/absolute").symlink_to(outside / "file")
    (root / "etc/relative").symlink_to("../../outside/file")
    (root / "etc/absolute.d").symlink_to(outside)
    (root / "etc/relative.d").symlink_to("../../outside")
    (root / "etc/top").symlink_to("..")
    path = {
        "dots": "/etc/../../outside/file",
        "absolute file": "/etc/absolute",
        "relative file": "/etc/relative",
        "absolute folder": "/etc/absolute.d/file",
        "relative folder": "/etc/relative.d/file",
        "chain": "/etc/top/../outside/file",
    }[request.param]
    assert os.path.samefile(f"{root}{path}", outside / "file")
    return path


def test_no_read_leaves_the_root(root, way_out):
    host = Sysroot(str(root))
    assert (host.read(way_out), host.value(way_out), host.stat(way_out)) == (None, None, None)
    assert host.head(way_out, 9) == ""


@pytest.mark.parametrize("write", ["poke", "replace"])
def test_a_write_lands_where_a_chroot_would_put_it(root, outside, way_out, write):
    twins = [root / "outside/file", root / outside.relative_to("/") / "file"]
    for twin in twins:
        twin.parent.mkdir(parents=True)
        twin.write_text("inside\n")
    getattr(Sysroot(str(root)), write)(way_out, "new")
    assert sorted(twin.read_text().strip() for twin in twins) == ["inside", "new"]
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "outside\n")]


def test_no_removal_leaves_the_root(root, outside, way_out):
    Sysroot(str(root)).remove(way_out)
    assert (outside / "file").exists()


def test_a_link_made_later_is_followed_inside(root, outside):
    host = Sysroot(str(root))
    assert host.read("/etc/later/file") is None
    host.symlink("/etc/later", str(outside))
    assert host.read("/etc/later/file") is None


def test_a_symlink_loop_is_an_error_not_a_hang(root):
    (root / "etc/loop").symlink_to("/etc/loop")
    with pytest.raises(OSError) as caught:
        Sysroot(str(root)).read("/etc/loop")
    assert caught.value.errno == errno.ELOOP


def test_a_poke_reads_back_as_the_kernel_shows_it(root):
    (root / "enabled").write_text("[always] madvise never\n")
    host = Sysroot(str(root))
    host.poke("/enabled", "never")
    with pytest.raises(OSError) as caught:
        host.poke("/enabled", "disable")
    assert caught.value.errno == errno.EINVAL
    assert (root / "enabled").read_text() == "always madvise [never]\n"


def test_a_poke_creates_nothing_and_spares_hard_links(root):
    (root / "one").write_text("0\n")
    os.link(root / "one", root / "other")
    host = Sysroot(str(root))
    host.poke("/one", "1")
    with pytest.raises(FileNotFoundError):
        host.poke("/absent", "1")
    assert [(root / name).read_text() for name in ("one", "other")] == ["1\n", "0\n"]


def test_only_a_managed_irq_refuses_an_affinity(simulated):
    host = Sysroot(str(simulated(devices=[{"kind": "nvme"}], first_irq=40)))
    host.poke("/proc/irq/40/smp_affinity_list", "3")
    assert host.value("/proc/irq/40/smp_affinity_list") == "3"
    with pytest.raises(PermissionError):
        host.poke("/proc/irq/41/smp_affinity_list", "3")


def test_commands_are_listed_instead_of_run(root, tmp_path):
    host = Sysroot(str(root))
    command = ["touch", str(tmp_path / "ran")]
    assert (host.query(command), host.run(command), host.run(command)) == (None, None, None)
    assert host.not_run == [" ".join(command)]
    assert not (tmp_path / "ran").exists()


def test_a_missing_sysroot_is_refused(tmp_path):
    with pytest.raises(EpycError, match="absent is not a directory"):
        open_host(str(tmp_path / "absent"))
