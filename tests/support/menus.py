# SPDX-License-Identifier: GPL-3.0-or-later
"""The systems of `loaders`, with what a trial boot needs."""

import re
from unittest import mock

from ansible_collections.ccx.epyc.plugins.module_utils import trial_steps
from tests.support import loaders

TRIAL = "panic=10 systemd.wants=epyc-trial.timer"
EFI = "/sys/firmware/efi/efivars/{}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
WITH_ONE_SHOT = [loaders.Debian, loaders.Suse, loaders.Rhel8, loaders.Rhel9, loaders.SystemdBoot, loaders.Sdbootutil]
HEADER = 'if [ "${next_entry}" ]; then true; fi\nsource $prefix/custom.cfg\n'


def equipped(kind, root, line="quiet"):
    """The system, with systemd and its loader's tools for booting once."""
    grub = "/boot/grub" if kind is loaders.Debian else "/boot/grub2"
    prefix = grub.removeprefix("/boot/")

    class System(kind):
        programs = (*kind.programs, "bootctl", "systemctl", *(f"{prefix}-{n}" for n in ("probe", "reboot", "editenv")))
        once = None

        def write(self, path, text):
            super().write(path, HEADER + text if path.endswith("grub.cfg") else text)

        def tool(self, *argv):
            if argv[0] == "bootctl":
                self.once = argv[2] or None
                self.write(EFI.format("LoaderEntryOneShot"), b"\7\0\0\0" + argv[2].encode("utf-16-le"))
            elif argv[0].endswith("-reboot"):
                self.once = argv[1]
                self.write(f"{grub}/grubenv", f"next_entry={argv[1]}\n{self.read(f'{grub}/grubenv')}")
            elif argv[0].endswith("-editenv"):
                self.once = None
                self.write(argv[1], re.sub("next_entry=.*\n", "", self.read(argv[1])))
            elif argv[0].endswith("-probe"):
                return {"--target=fs": "xfs\n", "--target=abstraction": ""}[argv[1]]
            elif argv[0] != "systemctl":
                return super().tool(*argv)
            return None

        def entry_text(self, name):
            if issubclass(kind, loaders.WithEntries):
                return next(self.path(self.folder).glob(f"*{name}.conf")).read_text()
            return re.search(rf"(?s)menuentry [^\n]*--id {name}\b.*?\n}}", self.read(f"{grub}/custom.cfg"))[0]

    system = System(root, line)
    system.write("/run/systemd/system/.keep", "")
    if issubclass(kind, loaders.SystemdBoot):
        system.write(EFI.format("LoaderInfo"), b"\6\0\0\0" + "systemd-boot 252".encode("utf-16-le"))
    elif kind in WITH_ONE_SHOT and not system.path(f"{grub}/grubenv").exists():
        system.write(f"{grub}/grubenv", loaders.grubenv())
    return system


def arm(system, host=None, **options):
    # These systems have a loader and no CPUs.
    with mock.patch.object(trial_steps, "read_facts", lambda host: {}):
        return trial_steps.take(host or system.host(), {"step": "arm", "seconds": 60, **options})
