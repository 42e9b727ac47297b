# SPDX-License-Identifier: GPL-3.0-or-later
"""The step from format 1, which release 1.0.0 wrote, to format 2, in which no value is known by its position."""

from __future__ import annotations

from typing import Any

Data = dict[str, Any]
# Format 1 told the arguments for huge pages, isolation and reserved cores by these ranks.
_RANKS_PER_LAYOUT = (2, 6, 7)


def to_format_2(record: Data) -> None:
    for subject in (subject for role in record["wanted"].values() for subject in role.values()):
        subject.setdefault("cores", [])
        _items(subject["items"])
    for key, ledger in record["ledgers"].items():
        if migrate := _LEDGERS.get(key.partition(":")[0]):
            migrate(ledger)


def _items(items: list[Data]) -> list[Data]:
    for item in items:
        if item["kind"] == "cmdline" and "arg" in item:
            item["per_layout"] = item["rank"] in _RANKS_PER_LAYOUT
        elif item["kind"] == "file":
            item.update({"mode": 0o644, "then": [], **item})
    return items


def _cmdline(ledger: Data) -> None:
    for name, loader in ledger.get("loaders", {}).items():
        add, remove = loader["edit"]
        loader["edit"] = {"add": add, "remove": remove}
        if name == "rpm-ostree":
            loader["notes"] = {"kargs": {"original": None, "written": [], "marks": {"": loader["notes"]["marks"]}}}
        for marks in (marks for note in loader["notes"].values() for marks in note["marks"].values()):
            marks["removed"] = [{"position": at, "after": word, "arg": arg} for at, word, arg in marks["removed"]]
    if old := ledger.get("trial"):
        armed, fallback = old["armed"], old["spare"]
        ledger["trial"] = {
            "good": _items(old["good"]),
            "default": _items(old["staged"]),
            "held": _items(old["held"]),
            "held_args": old["way_ahead"],
            "armed": armed and {"boot_id": armed["boot_id"], "default_args": armed["way_back"]},
            "failures": [{**one, "line": _items(one["line"]), "good": _items(one["good"])} for one in old["failures"]],
            "menu": old["menu"],
            "fallback": fallback and {**fallback, "line": _items(fallback["line"])},
        }


def _confinement(ledger: Data) -> None:
    originals = ledger.get("originals", {})
    originals.update({path: {"content": text, "mode": 0o644} for path, text in originals.items() if text is not None})


def _cpufreq(ledger: Data) -> None:
    # EPPs were saved only where the driver had them.
    ledger["governor_had_epp"] = "epp" in ledger


def _hugepages(ledger: Data) -> None:
    if "stuck" in ledger:
        boot_id, planned, counts, more = ledger["stuck"]
        ledger["stuck"] = {"boot_id": boot_id, "planned": planned, "counts": counts, **more}


def _tuned(ledger: Data) -> None:
    # It was always the restart of tuned, which the resource now knows itself.
    ledger.pop("then", None)


_LEDGERS = {
    "cmdline": _cmdline,
    "confinement": _confinement,
    "cpufreq": _cpufreq,
    "hugepages": _hugepages,
    "tuned": _tuned,
}
