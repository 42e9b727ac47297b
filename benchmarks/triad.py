# SPDX-License-Identifier: GPL-3.0-or-later
"""Our triad beside likwid-bench's matching kernel: `PYTHONPATH=.cache python -m benchmarks.triad`.

The two take turns, on the same CPUs, with arrays of the same size and runs of the same length. Other work on the
machine only ever slows a run, so the best runs are compared. It fails if ours is below 95% of the peer.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from ansible_collections.ccx.epyc.plugins.module_utils.benchmark.measure import build
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.session import sources

GOAL = 0.95
# By the CPU flag that each needs. All use non-temporal stores, as ours does.
PEERS = {"avx512f": "stream_mem_avx512", "fma": "stream_mem_avx_fma", "avx": "stream_mem_avx", "sse2": "stream_mem_sse"}


def output(*argv: str, **env: str) -> str:
    return subprocess.run(argv, env={**os.environ, **env}, capture_output=True, text=True, check=True).stdout


def number(text: str, label: str) -> float:
    return float(re.findall(rf"^{re.escape(label)}\s+(\S+)", text, re.MULTILINE)[0])


def pair(program: str, kernel: str, threads: int, mebibytes: int) -> tuple[float, float]:
    """The GB/s of one run of ours, and of one of the peer's."""
    peer = output("likwid-bench", "-t", kernel, "-i", "10", "-W", f"N:{(mebibytes << 20) // 1000}kB:{threads}")
    places = ",".join(f"{{{cpu}}}" for cpu in re.findall(r"running on (?:hwthread|core) (\d+)", peer))
    milliseconds = round(number(peer, "Time:") * 1000)
    ours = output(program, str(mebibytes), str(milliseconds), OMP_NUM_THREADS=str(threads), OMP_PLACES=places)
    return number(ours, "gb_per_s"), number(peer, "MByte/s:") / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--mebibytes", type=int, default=768, help="the three arrays together; far above the L3")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    args = parser.parse_args()
    flags = Path("/proc/cpuinfo").read_text().split()
    kernel = next((name for flag, name in PEERS.items() if flag in flags), None)
    if kernel is None or not shutil.which("likwid-bench"):
        parser.error("this needs an x86-64 machine with likwid-bench (Debian: apt-get install likwid)")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        if unbuilt := build(Host(), sources("triad"), folder):
            parser.error(unbuilt["triad"])
        print(f"GB/s against {kernel}, {args.mebibytes} MiB, {args.rounds} rounds")
        print("threads  best: ours    peer   ratio  median: ours    peer   ratio")
        for threads in args.threads:
            runs = [pair(f"{folder}/triad", kernel, threads, args.mebibytes) for _ in range(args.rounds)]
            ours, peer = zip(*runs, strict=True)
            ratios.append(max(ours) / max(peer))
            print(
                f"{threads:7}  {max(ours):10.2f} {max(peer):7.2f} {ratios[-1]:7.1%}  "
                f"{median(ours):12.2f} {median(peer):7.2f} {median(ours) / median(peer):7.1%}"
            )
    return int(min(ratios) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
