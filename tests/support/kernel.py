"""A sysroot that answers writes as the kernel does, where a plain file would take anything."""

import errno
import os
import posixpath
import re

from ansible_collections.ccx.epyc.plugins.module_utils.sysroot import Sysroot


def refusal(code, path):
    return OSError(code, os.strerror(code), path)


class PowerKernel(Sysroot):
    """cpufreq, after drivers/cpufreq/amd-pstate.c and cpufreq.c."""

    def poke(self, path, value):
        folder, name = posixpath.split(path)
        epp = f"{folder}/energy_performance_preference"
        if name == "scaling_governor":
            if value not in self.value(f"{folder}/scaling_available_governors").split():
                raise refusal(errno.EINVAL, path)
            if value == "performance" and self.exists(epp):
                super().poke(epp, "performance")
        if path == epp and value != "performance" and self.value(f"{folder}/scaling_governor") == "performance":
            raise refusal(errno.EBUSY, path)
        if name == "boost" and "policy" in folder and value == "1" and self.value(f"{folder}/../boost") == "0":
            raise refusal(errno.EINVAL, path)
        super().poke(path, value)


class MaskKernel(PowerKernel):
    """CPU masks and lists too, after lib/bitmap-str.c: none may name an impossible CPU, and masks read back padded."""

    def poke(self, path, value):
        possible = int(self.value("/sys/devices/system/cpu/possible").rpartition("-")[2]) + 1
        if path.endswith("_list") and max(map(int, re.findall(r"\d+", value)), default=0) >= possible:
            raise refusal(errno.ERANGE, path)
        if path.endswith(("ps_cpus", "cpumask", "smp_affinity")):
            bits = int(value.replace(",", ""), 16)
            if bits >> possible:
                raise refusal(errno.EOVERFLOW, path)
            value = re.sub("(?<=.)(?=(?:.{8})+$)", ",", f"{bits:0{(possible + 3) // 4}x}")
        super().poke(path, value)


def fragmented(most, after_compaction=None):
    """A kernel that finds only so many huge pages on each node, and says nothing of it."""

    class Fragmented(Sysroot):
        limit = most

        def poke(self, path, value):
            if path.endswith("/compact"):
                self.limit = after_compaction or most
            else:
                super().poke(path, str(min(int(value), self.limit)) if path.endswith("/nr_hugepages") else value)

    return Fragmented
