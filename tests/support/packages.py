# SPDX-License-Identifier: GPL-3.0-or-later
"""A sysroot with apt and dpkg, which answer in the form that Debian 13's do."""

from ansible_collections.ccx.epyc.plugins.module_utils.errors import EpycError
from ansible_collections.ccx.epyc.plugins.module_utils.host import Completed
from tests.support.live import LiveSysroot

DEPENDS = {"linux-cpupower": {"libcpupower1", "libpci3"}, "pciutils": {"libpci3"}, "monitor": {"linux-cpupower"}}


def with_apt(installed):
    """`installed` maps each package to whether it came as a dependency, and follows what the host does."""

    def needed(without=()):
        return {name for user in installed if user not in without for name in DEPENDS.get(user, ())}

    class Apt(LiveSysroot):
        def query(self, argv, timeout=60, stdin=""):
            if argv[0] == "dpkg-query":
                return Completed(0, "config-files gone\n" + "".join(f"installed {name}\n" for name in installed), "")
            if list(argv) == ["apt-get", "--simulate", "autoremove"]:
                orphans = [name for name, is_auto in installed.items() if is_auto and name not in needed()]
                return Completed(0, "".join(f"Remv {name} [6.12.57-1]\n" for name in orphans), "")
            return None

        def run(self, argv, timeout=600, stdin=""):
            if argv[:2] == ["apt-get", "install"]:
                installed.update({name: installed.get(name, True) for name in DEPENDS[argv[-1]]}, **{argv[-1]: False})
                self.replace("/usr/bin/cpupower", "")
            elif argv[:2] == ["dpkg", "--purge"]:
                if needed(without=argv[2:]) & set(argv[2:]):
                    raise EpycError("dpkg: dependency problems prevent removal")
                for name in argv[2:]:
                    del installed[name]
                self.remove("/usr/bin/cpupower")
            return Completed(0, "", "")

        def which(self, name):
            return "/usr/bin/dpkg" if name == "dpkg" else super().which(name)

    return Apt
