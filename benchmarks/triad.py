# SPDX-License-Identifier: GPL-3.0-or-later
"""Our triad beside likwid-bench's matching kernel: `PYTHONPATH=.cache python -m benchmarks.triad`.

The two take turns, on the same CPUs, with arrays of the same size and runs of the same length. It fails if our
median is below 95% of the peer's. On a busy machine, --cpu-time leaves out the time spent waiting for a CPU.
"""

from __future__ import annotations

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ansible_collections.ccx.epyc.plugins.module_utils.benchmark.measure import build
from ansible_collections.ccx.epyc.plugins.module_utils.host import Host
from ansible_collections.ccx.epyc.plugins.plugin_utils.benchmark.session import sources

GOAL = 0.95
PASSES = 40
# By the CPU flag that each needs. All use non-temporal stores, as ours does.
PEERS = {"avx512f": "stream_mem_avx512", "fma": "stream_mem_avx_fma", "avx": "stream_mem_avx", "sse2": "stream_mem_sse"}


class Run(NamedTuple):
    output: str
    # In user mode, which leaves out the page faults.
    cpu_seconds: float

    def number(self, label: str) -> float:
        return float(re.findall(rf"^{re.escape(label)}\s+(\S+)", self.output, re.MULTILINE)[0])


def run(*argv: str, **env: str) -> Run:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = subprocess.run(argv, env={**os.environ, **env}, capture_output=True, text=True, check=True)
    return Run(done.stdout, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before)


def pair(program: str, kernel: str, threads: int, mebibytes: int, passes: int) -> tuple[Run, Run]:
    """A run of the peer's with so many passes, and one of ours that lasts as long on the same CPUs."""
    peer = run("likwid-bench", "-t", kernel, "-i", str(passes), "-W", f"N:{(mebibytes << 20) // 1000}kB:{threads}")
    places = ",".join(f"{{{cpu}}}" for cpu in re.findall(r"Global Thread \d+ running on \w+ (\d+)", peer.output))
    milliseconds = str(round(peer.number("Time:") * 1000))
    # A thread that spins at a barrier would be charged for its partner's wait for a CPU.
    env = {"OMP_NUM_THREADS": str(threads), "OMP_PLACES": places, "OMP_WAIT_POLICY": "passive"}
    return run(program, str(mebibytes), milliseconds, **env), peer


def one_round(program: str, kernel: str, threads: int, mebibytes: int, by_cpu_time: bool) -> tuple[float, float]:
    """Our GB/s and the peer's."""
    ours, peer = pair(program, kernel, threads, mebibytes, PASSES)
    if not by_cpu_time:
        return ours.number("gb_per_s"), peer.number("MByte/s:") / 1000
    # What a short run costs is setting up and checking, and is taken off.
    ours_short, peer_short = pair(program, kernel, threads, mebibytes, 1)
    gigabytes = threads * (mebibytes << 20) / 1e9
    our_passes = ours.number("passes") - ours_short.number("passes")
    return (
        gigabytes * our_passes / (ours.cpu_seconds - ours_short.cpu_seconds),
        gigabytes * (PASSES - 1) / (peer.cpu_seconds - peer_short.cpu_seconds),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--mebibytes", type=int, default=768, help="the three arrays together; far above the L3")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--cpu-time", action="store_true", help="divide by CPU time instead of elapsed time")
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
        print("threads    ours    peer   ratio   (medians)")
        for threads in args.threads:
            task = (f"{folder}/triad", kernel, threads, args.mebibytes, args.cpu_time)
            ours, peer = map(median, zip(*(one_round(*task) for _ in range(args.rounds)), strict=True))
            ratios.append(ours / peer)
            print(f"{threads:7} {ours:7.2f} {peer:7.2f} {ratios[-1]:7.1%}", flush=True)
    return int(min(ratios) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
