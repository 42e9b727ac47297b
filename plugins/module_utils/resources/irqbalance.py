# SPDX-License-Identifier: GPL-3.0-or-later
"""Our environment file for irqbalance: its own settings, with ours added. Its own file is never edited."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from .. import cpuset, systemd
from ..errors import EpycError
from ..irq import irqbalance
from ..irq.inventory import read_sources
from ..irq.policy import Rule, placing_rule
from ..record.model import Item, Ledger, merged
from ..state.power import CPU
from .file import Content, OneFile
from .run import Mode

if TYPE_CHECKING:
    from typing_extensions import NotRequired

_RESTART = ["systemctl", "try-restart", irqbalance.UNIT]
# The kernel starts no program with a longer variable.
_MAX_VARIABLE = 131000


class IrqbalanceItem(Item):
    """Its name is the path."""

    kind: Literal["irqbalance"]
    # Whether it groups by L3, and then the CPUs that it may use: empty for all.
    by_l3: NotRequired[bool]
    allowed: NotRequired[str]
    # It must leave these rules' devices alone.
    rules: NotRequired[list[Rule]]


class Irqbalance(OneFile[IrqbalanceItem, Ledger]):
    kind = "irqbalance"
    at_boot = True
    cause = "irqbalance's own settings or the IRQ numbers changed, or the file was edited"

    def wanted(self) -> dict[str, Content | None]:
        asked = merged(self.items)
        theirs = irqbalance.read_environment(self.host)
        variables = {irqbalance.ARGS: self._arguments(asked, theirs)}
        if asked.get("by_l3"):
            variables.update(self._bans(cpuset.parse(asked.get("allowed", "")), theirs))
        lines = [f"{name}={irqbalance.quote(value)}\n" for name, value in variables.items()]
        header = "# Made by ccx.epyc from irqbalance's own settings file. Edit that one, and restart irqbalance.\n"
        return {self.name: {"content": header + "".join(lines), "mode": 0o644}}

    def before_writing(self) -> None:
        if self.run.mode is Mode.APPLY and systemd.is_active(self.host, irqbalance.UNIT):
            self.run.later(_RESTART)

    def write_all(self, changes: dict[str, Content | None]) -> None:
        super().write_all(changes)
        # Before the pins are made, so that irqbalance knows every number that they will use.
        if self.run.mode is Mode.BOOT and systemd.is_active(self.host, irqbalance.UNIT):
            self.run.command(_RESTART)

    def stand_down(self) -> None:
        by_l3 = any(item.get("by_l3", False) for item in self.items)
        self.items = [IrqbalanceItem(kind="irqbalance", name=self.name, by_l3=by_l3)]
        self.converge()

    def _arguments(self, asked: IrqbalanceItem, theirs: dict[str, str]) -> str:
        words = [theirs.get(irqbalance.ARGS, "").strip(), "--deepestcache=3" if asked.get("by_l3") else ""]
        # By number, kept up to date: irqbalance takes only one policy script, and --banmod hits a whole driver.
        for source in read_sources(self.host) if asked.get("rules") else []:
            if placing_rule(asked["rules"], source):
                words += [f"--banirq={irq.number}" for irq in source.irqs]
        text = " ".join(filter(None, words))
        if len(text) > _MAX_VARIABLE:
            raise EpycError("the rules pin more IRQs than irqbalance can be told of; set epyc_irq_mode to local")
        return text

    def _bans(self, allowed: cpuset.CpuSet, theirs: dict[str, str]) -> dict[str, str]:
        online, isolated, tickless = (
            cpuset.parse(self.host.value(f"{CPU}/{name}") or "") for name in ("online", "isolated", "nohz_full")
        )
        banned = irqbalance.banned_by(theirs) | (online - allowed if allowed else frozenset())
        if not banned:
            return {}
        # Any explicit ban replaces the one that irqbalance derives from these.
        banned |= isolated | tickless
        if allowed and not allowed - banned:
            raise EpycError(
                f"irqbalance would have no CPU: the reserved CPUs {cpuset.to_list(allowed)} are isolated or banned in "
                f"its own settings; take them out of {irqbalance.BAN_LIST} and {irqbalance.BAN_MASK} there"
            )
        knows_list = irqbalance.knows_ban_list(self.host)
        # The mask wins where both are set, so beside the list it is emptied.
        variables = {irqbalance.BAN_MASK: "" if knows_list else cpuset.to_mask(banned)}
        return variables if knows_list is False else {irqbalance.BAN_LIST: cpuset.to_list(banned), **variables}
