# SPDX-License-Identifier: GPL-3.0-or-later
"""The files for Proxmox and Nova."""

import configparser
import subprocess

import pytest

from tests.support.guests import files, guest, rome

QM = """qm() {
    if [ "$1" = list ]; then printf '  VMID NAME STATUS\\n   205 web running\\n   206 web-2 stopped\\n'
    else echo "$*"; fi
}
"""


def qm_calls(*guests, **settings):
    return subprocess.run(
        ["sh"], input=QM + files(rome(), *guests, **settings)["proxmox.sh"], capture_output=True, text=True
    )


def test_qm_gets_each_guests_cores_cells_and_pages():
    assert qm_calls(guest(vcpus=4, memory="200G", vmid=100), guest("web", 2, "512M")).stdout.splitlines() == [
        "set 100 --sockets 2 --cores 2 --memory 204800 --affinity 4,68,132,196 --numa 1 "
        "--numa0 cpus=0-1,hostnodes=0,memory=102400,policy=bind --numa1 cpus=2-3,hostnodes=1,memory=102400,policy=bind "
        "--cpu host --balloon 0 --hugepages 1024 --keephugepages 1",
        "set 205 --sockets 1 --cores 2 --memory 512 --affinity 5,133 --numa 1 "
        "--numa0 cpus=0-1,hostnodes=0,memory=512,policy=bind --cpu host --balloon 0 --hugepages 2 --keephugepages 1",
    ]


def test_the_script_stops_at_a_guest_that_proxmox_does_not_have():
    done = qm_calls(guest("my db"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "named my db" in done.stderr


@pytest.mark.parametrize(
    ("guests", "settings", "expected"),
    [
        ([], {}, {"cpu_dedicated_set": "4-63,68-127,132-191,196-255"}),
        ([], {"profile": "consolidation"}, {"cpu_shared_set": "0-255"}),
        ([guest(vcpus=120)], {}, {"cpu_dedicated_set": "4-63,132-191", "cpu_shared_set": "68-127,196-255"}),
    ],
)
def test_novas_sets_divide_the_workload_cpus(guests, settings, expected):
    config = configparser.ConfigParser()
    config.read_string(files(rome(), *guests, **settings)["nova.conf"])
    assert dict(config["compute"]) == expected
