# SPDX-License-Identifier: GPL-3.0-or-later
"""Menus that have passed through Grub Customizer's proxy scripts."""

import pytest

from ansible_collections.ccx.epyc.plugins.module_utils.boot.detect import detect
from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from tests.support.loaders import KERNELS, Debian, Suse


def customized(kind, root, script, default="0"):
    class Customized(kind):
        def generate(self):
            super().generate()
            _, entries = self.read(self.config).split("\n", 1)
            head = f'set default="{default}"\n### BEGIN /etc/grub.d/{script} ###\n'
            self.write(self.config, f'{head}submenu "All kernels"{{\n{entries}}}\n')

    return Customized(root)


@pytest.mark.parametrize("kind", [Debian, Suse])
@pytest.mark.parametrize("script", ["10_linux_proxy", "33_linux_proxy", "20_linux_xen_proxy"])
def test_a_proxy_of_the_stock_script_takes_arguments(kind, script, tmp_path):
    system = customized(kind, tmp_path, script)
    system.apply(["iommu=pt"])
    assert system.line() == ["quiet", "iommu=pt"]
    system.revert()
    assert system.line() == ["quiet"]


def test_the_default_is_found_inside_its_submenus(tmp_path):
    system = customized(Debian, tmp_path, "10_linux_proxy", "All kernels>2")
    assert detect(system.host()).default_entry().kernel == f"/vmlinuz-{KERNELS[0]}"


@pytest.mark.parametrize("script", ["40_custom_proxy", "30_os-prober_proxy"])
def test_a_proxy_of_another_script_does_not(script, tmp_path):
    with pytest.raises(EpycError, match=f"comes from /etc/grub.d/{script}"):
        customized(Debian, tmp_path, script).apply(["iommu=pt"])
