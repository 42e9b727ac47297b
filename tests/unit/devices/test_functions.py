import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.change import engine
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.devices import PCI, DeviceHost

PF, VFS, CARD = "0000:40:00.0", "0000:40:01.*", "0000:50:00.0"


def vfs(count, *bound):
    return {"nics": [{"address": PF, "vfs": count, "vfio_vfs": list(bound)}]}


@pytest.fixture
def host(simulated):
    host = DeviceHost(simulated(ccxs=1, devices=[]))
    host.with_sriov("40/40:00.0")
    host.function("50/50:00.0", "ixgbe", net="lan0")
    return host


def boot(host):
    return engine.restore(host.open_host(str(host.root)), "devices")


def test_functions_are_made_bound_counted_anew_and_removed(host):
    assert host.site(**vfs(2, 1), vfio=CARD).changed
    assert (host.drivers(VFS), host.drivers(CARD)) == (["iavf", "vfio-pci"], ["vfio-pci"])
    assert not host.site(**vfs(2, 1), vfio=CARD).changed
    assert "with any MAC or VLAN" in " ".join(host.site(**vfs(3, 0, 1), vfio=CARD).notices)
    assert host.drivers(VFS) == ["vfio-pci", "vfio-pci", "iavf"]
    host.site(**vfs(3, 0), vfio=CARD)
    assert host.drivers(VFS) == ["vfio-pci", "iavf", "iavf"]
    host.revert()
    assert (host.drivers(VFS), host.drivers(CARD), host.read(f"{PCI}/{CARD}/driver_override")) == (
        [],
        ["ixgbe"],
        "(null)",
    )


def test_a_function_in_use_outlives_a_new_count_and_a_revert(host):
    host.site(**vfs(2, 1))
    group = (host.root / f"{PCI[1:]}/0000:40:01.1/iommu_group").readlink().name
    host.open_file(f"/dev/vfio/{group}")
    with pytest.raises(EpycError, match=r"would destroy 0000:40:01.1, and qemu \(77\) has it open"):
        host.site(**vfs(3, 1))
    with pytest.raises(EpycError, match=r"qemu \(77\) has it open"):
        host.revert()
    assert host.drivers(VFS) == ["iavf", "vfio-pci"]
    (host.root / "proc/77/fd/9").unlink()
    host.revert()
    assert host.drivers(VFS) == []


def test_a_function_that_a_container_has_is_in_use(host):
    host.site(**vfs(1))
    (host.root / f"{PCI[1:]}/0000:40:01.0/net").mkdir()
    with pytest.raises(EpycError, match="another network namespace"):
        host.site(**vfs(0))


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("/proc/net/route", "Iface\tDestination\nlan0\t00000000\n", "lan0 has a route"),
        ("/sys/class/net/lan0/upper_bond0", "", "lan0 carries bond0"),
        ("/sys/class/net/lan0/flags", "0x1003\n", "lan0 is up"),
        (f"{PCI}/{CARD}/sriov_numvfs", "1\n", "it has virtual functions"),
        (f"{PCI}/{CARD}/class", "0x060400\n", "is a bridge"),
    ],
)
def test_a_card_that_the_host_needs_keeps_its_driver(host, path, text, cause):
    host.write(path, text)
    with pytest.raises(EpycError, match=cause):
        host.site(vfio=CARD)
    assert host.drivers(CARD) == ["ixgbe"]


@pytest.mark.parametrize("name", ["nvme0n1", "nvme0c0n1"])
def test_the_drive_of_a_mounted_disk_keeps_its_driver(host, name):
    drive = host.function("60/60:00.0", "nvme", "drive", nvme=f"nvme0/{name}")
    host._link(f"/sys/block/{name}", f"/sys/devices/pci0000:60/{drive}/nvme/nvme0/{name}")
    host.write("/proc/mounts", "/dev/nvme0n1p2 / ext4 rw 0 0\n")
    with pytest.raises(EpycError, match="nvme0n1 is mounted"):
        host.site(vfio=drive)


def test_a_boot_binds_the_named_card_and_no_other_at_its_address(host):
    host.site(vfio=CARD)
    for model, driver in (("0x1889", "vfio-pci"), ("0x1521", "ixgbe")):
        (host.root / f"{PCI[1:]}/{CARD}/driver").unlink()
        host.bind(CARD, "ixgbe")
        host.write(f"{PCI}/{CARD}/device", f"{model}\n")
        boot(host)
        assert host.drivers(CARD) == [driver]


def test_what_cannot_work_is_refused(host):
    with pytest.raises(EpycError, match="takes at most 4 for vfs"):
        host.site(**vfs(5))
    with pytest.raises(EpycError, match="not on this host"):
        host.site(vfio="0000:99:00.0")
    (host.root / f"{PCI[1:]}/{CARD}/iommu_group").unlink()
    with pytest.raises(EpycError, match="in no IOMMU group"):
        host.site(vfio=CARD)
