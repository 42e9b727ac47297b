# SPDX-License-Identifier: GPL-3.0-or-later
import errno
import os

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host


def test_replace_keeps_the_link_the_mode_and_foreign_bytes(tmp_path):
    (tmp_path / "real").write_bytes(b"caf\xe9\r\n")
    (tmp_path / "real").chmod(0o640)
    link = tmp_path / "link"
    link.symlink_to("real")
    Host().replace(str(link), Host().read(str(link)) + "more")
    assert link.is_symlink()
    assert link.read_bytes() == b"caf\xe9\r\nmore"
    assert link.stat().st_mode & 0o777 == 0o640


def test_a_failed_replace_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "grub").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*grub"):
        Host().replace(str(tmp_path / "grub"), "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("grub", "old")]


def test_reads_of_what_is_not_a_plain_file_do_not_block(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    host = Host()
    assert (host.value(str(tmp_path / "fifo")), host.head(str(tmp_path / "fifo"), 9)) == ("", "")
    assert (host.value(str(tmp_path)), host.head(str(tmp_path), 9)) == (None, "")


def test_head_stops_at_its_size(tmp_path):
    (tmp_path / "file").write_text("0123456789")
    assert Host().head(str(tmp_path / "file"), 4) == "0123"


def test_glob_gives_only_what_exists_in_order(tmp_path):
    for name in ("b/value", "a/value", "c/other"):
        (tmp_path / name).mkdir(parents=True)
    assert Host().glob(f"{tmp_path}/*/value") == [f"{tmp_path}/a/value", f"{tmp_path}/b/value"]


def test_rmdir_spares_a_folder_in_use(tmp_path):
    (tmp_path / "used/empty").mkdir(parents=True)
    assert [Host().rmdir(f"{tmp_path}/{name}") for name in ("used", "used/empty", "absent")] == [False, True, True]


def test_arguments_stay_text():
    assert Host().query(["printf", "%s", "$(id); `id`"]).out == "$(id); `id`"


def test_a_failing_or_missing_command_is_named():
    with pytest.raises(EpycError, match="status 3: broken"):
        Host().run(["sh", "-c", "echo broken >&2; exit 3"])
    with pytest.raises(EpycError, match="epyc-absent is not installed"):
        Host().run(["epyc-absent"])


def test_a_hung_command_is_given_up():
    assert Host().query(["sleep", "30"], timeout=0.05).rc == 124
