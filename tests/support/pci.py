# SPDX-License-Identifier: GPL-3.0-or-later
"""PCI trees on a simulated host, laid out as the kernel's sysfs has them."""

import struct

from tests.support.site import Site

CLASSES = {"gpu": "0x038000", "nic": "0x020000", "drive": "0x010802"}
# A first extended capability (AER) that points to ACS, with source validation, both redirects and forwarding on.
ACS_CONTROL = 0x14E
WITH_ACS = bytes(0x100) + struct.pack("<I68xIHH", 0x14820001, 0x0001000D, 0x5F, 0x1D) + bytes(0xEB0)


class PciHost(Site):
    def plug(self, kind, path, node, vendor="0x1002", driver=None, iommu=None, group=None, **names):
        """`path` runs from the root bus down, as in `20/20:01.1/21:00.0`. `names` are under `drm`, `net` and so on."""
        bus, *addresses = path.split("/")
        folder = f"/sys/devices/pci0000:{bus}"
        for address in (f"0000:{short}" for short in addresses):
            folder += f"/{address}"
            if not (self.root / folder[1:]).exists():
                self.write(f"{folder}/class", "0x060400\n")
                (self.root / folder[1:] / "config").write_bytes(WITH_ACS)
                self._link(f"/sys/bus/pci/devices/{address}", folder)
        for name, value in {"class": CLASSES[kind], "vendor": vendor, "numa_node": node}.items():
            self.write(f"{folder}/{name}", f"{value}\n")
        for part, name in names.items():
            self.write(f"{folder}/{part}/{name}/uevent", "")
        if driver:
            self._link(f"/sys/bus/pci/drivers/{driver}/{address}", folder)
            self._link(f"{folder}/driver", f"/sys/bus/pci/drivers/{driver}")
        if iommu:
            group = f"/sys/kernel/iommu_groups/{group or int(address[5:7], 16)}"
            self.write(f"{group}/type", f"{iommu}\n")
            self._link(f"{folder}/iommu_group", group)
        return address

    def pair(self, bus, node, number, **more):
        """A GPU and an RDMA NIC behind one switch."""
        switch = f"{bus:02x}/{bus:02x}:01.1/{bus + 1:02x}:00.0/{bus + 2:02x}"
        self.plug("gpu", f"{switch}:00.0/{bus + 3:02x}:00.0", node, drm=f"renderD{128 + number}", **more)
        self.plug("nic", f"{switch}:01.0/{bus + 4:02x}:00.0", node, infiniband=f"mlx5_{number}", **more)

    def acs(self, bridge):
        config = (self.root / f"sys/bus/pci/devices/0000:{bridge}/config").read_bytes()
        return struct.unpack_from("<H", config, ACS_CONTROL)[0]

    def _link(self, path, target):
        link = self.root / path[1:]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to("../" * (path.count("/") - 1) + target[1:])
