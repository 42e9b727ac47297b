# SPDX-License-Identifier: GPL-3.0-or-later
"""A kernel with NICs and SR-IOV, after net/ethtool/ioctl.c, drivers/pci/iov.c and drivers/base/bus.c."""

import errno
import posixpath
import shutil
from pathlib import Path

from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot
from tests.support.kernel import refusal
from tests.support.pci import PciHost

PCI = "/sys/bus/pci/devices"
# By the command that gets it: the fields of a structure of linux/ethtool.h.
STRUCTURES = {
    0x3C: "max_rx max_tx max_other max_combined rx_count tx_count other_count combined_count",
    0x10: "rx_max mini_max jumbo_max tx_max rx_pending mini_pending jumbo_pending tx_pending",
    0x0E: "rx_usecs rx_frames rx_usecs_irq rx_frames_irq tx_usecs tx_frames tx_usecs_irq tx_frames_irq stats_usecs "
    "adaptive_rx adaptive_tx " + " ".join(f"rate{number}" for number in range(11)),
}
FRESH = {"max_combined": 64, "combined_count": 32, "rx_max": 4096, "tx_max": 4096, "rx_pending": 256, "rx_usecs": 3}


class DeviceHost(PciHost):
    """`nics` has each NIC's fields, and `reopened` the NICs that were set. `kills_link` says what keeps a link down."""

    def __init__(self, root):
        super().__init__(root, lambda path: _Kernel(path, self))
        self.nics = {path.name: dict(FRESH) for path in self.root.glob("sys/class/net/*")}
        self.reopened, self.kills_link = [], lambda fields: False
        self.write("/sys/bus/pci/drivers_probe", "")

    def function(self, path, driver="iavf", kind="nic", **names):
        address = self.plug(kind, path, 0, iommu="DMA", group=int(path[-4:].replace(".", ""), 16) + 100, **names)
        self.write(f"{PCI}/{address}/device", "0x1889\n")
        self.write(f"{PCI}/{address}/driver_override", "(null)\n")
        self.write(f"{PCI}/{address}/own_driver", driver)
        self.bind(address, driver)
        return address

    def with_sriov(self, path, most=4):
        address = self.function(path, "ice", net="pf0")
        self.write(f"{PCI}/{address}/sriov_totalvfs", f"{most}\n")
        self.write(f"{PCI}/{address}/sriov_numvfs", "0\n")
        return address

    def bind(self, address, driver):
        self.write(f"/sys/bus/pci/drivers/{driver}/unbind", "")
        self._link(f"{Sysroot(str(self.root)).resolve(f'{PCI}/{address}')}/driver", f"/sys/bus/pci/drivers/{driver}")

    def drivers(self, pattern):
        return [path.readlink().name for path in sorted(self.root.glob(f"{PCI[1:]}/{pattern}/driver"))]

    def open_file(self, path, by="qemu", pid=77):
        self.write(f"/proc/{pid}/comm", f"{by}\n")
        (self.root / f"proc/{pid}/fd").mkdir()
        (self.root / f"proc/{pid}/fd/9").symlink_to(path)

    def disk(self, name, scheduler="[mq-deadline] kyber none", spins=0, hardware=True):
        values = {"scheduler": scheduler, "rotational": spins, "read_ahead_kb": 128, "rq_affinity": 1}
        for option, value in values.items():
            self.write(f"/sys/block/{name}/queue/{option}", f"{value}\n")
        if hardware:
            self.write(f"/sys/block/{name}/device/model", "")


class _Kernel(Sysroot):
    def __init__(self, root, site):
        super().__init__(root)
        self.site = site

    def ask_nic(self, name, command, fields):
        names = STRUCTURES[command].split()
        assert fields == len(names)
        return [self.site.nics[name].get(field, 0) for field in names] if name in self.site.nics else None

    def set_nic(self, name, command, fields):
        self.site.nics[name].update(zip(STRUCTURES[command - 1].split(), fields, strict=True))
        # As igb and e1000e do.
        self.site.nics[name]["rx_pending"] = (self.site.nics[name].get("rx_pending", 0) + 7) // 8 * 8
        self.site.reopened.append(name)
        self.site.write(f"/sys/class/net/{name}/carrier", f"{int(not self.site.kills_link(self.site.nics[name]))}\n")

    def poke(self, path, value):
        folder, name = posixpath.split(path)
        if name == "unbind":
            Path(self.path(f"{PCI}/{value}/driver", follow=False)).unlink()
        elif name == "drivers_probe":
            override = self.value(f"{PCI}/{value}/driver_override")
            self.site.bind(value, self.value(f"{PCI}/{value}/own_driver") if override == "(null)" else override)
        else:
            if name == "sriov_numvfs":
                self._make_functions(folder, int(self.value(path)), int(value))
            super().poke(path, value or "(null)")
        self._folders = {"": ""}

    def _make_functions(self, folder, before, count):
        if before and count:
            raise refusal(errno.EBUSY, folder)
        bus = posixpath.basename(folder)[5:7]
        for number in range(before):
            shutil.rmtree(self.path(f"{folder}/virtfn{number}"))
            self.remove(f"{PCI}/0000:{bus}:01.{number}")
            self.remove(f"{folder}/virtfn{number}")
        for number in range(count):
            self.symlink(f"{folder}/virtfn{number}", "../" + self.site.function(f"{bus}/{bus}:01.{number}"))
