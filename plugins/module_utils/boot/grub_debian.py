# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB on Debian, Ubuntu and Proxmox: a drop-in of our own, then `update-grub`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..host import Host
from . import grub, line, precedence
from .line import Edit
from .loader import Line, Signs, Update
from .shell import Char, Shell, Value, text_of
from .stored import Notes

_FOLDER = "/etc/default/grub.d"
# Where they are not empty, these stand in for the two of `grub.LINUX` in the entries for a Xen dom0.
_DOM0 = ("GRUB_CMDLINE_LINUX_XEN_REPLACE", "GRUB_CMDLINE_LINUX_XEN_REPLACE_DEFAULT")
_HEADER = (
    "# Written by ccx.epyc, which overwrites changes. The name sorts last, after files that reset the variables.\n"
)
# It filters when grub-mkconfig runs, so that later edits to the other files still reach the line.
_FUNCTION = r"""
# epyc_edit VARIABLE REMOVE ADD: drop the arguments that REMOVE names, and put ADD before any "--".
epyc_edit() {
	eval "epyc_line=\${$1-}"
	epyc_line=$(awk '
		function words(text, found,    n) {
			while (match(text, /([^ \t\r\n"\047]|"[^"]*"|\047[^\047]*\047)+/)) {
				found[++n] = substr(text, RSTART, RLENGTH)
				text = substr(text, RSTART + RLENGTH)
			}
			return n
		}
		function plain(word) {
			gsub(/["\047]/, "", word)
			name = substr(word, 1, index(word "=", "=") - 1)
			gsub(/-/, "_", name)
			return name substr(word, length(name) + 1)
		}
		BEGIN {
			for (i = words(ARGV[2], patterns); i > 0; i--) remove[plain(patterns[i])]
			n = words(ARGV[1], args)
			for (i = 1; i <= n && args[i] != "--"; i++)
				if (!(plain(args[i]) in remove) && !(name in remove)) out = out " " args[i]
			if (ARGV[3] != "") out = out " " ARGV[3]
			for (; i <= n; i++) out = out " " args[i]
			print substr(out, 2)
		}' "$epyc_line" "$2" "$3")
	eval "$1=\$epyc_line"
}

"""


class DebianGrub(grub.GeneratedGrub):
    name = "grub"
    config = grub.DEBIAN_CONFIG
    drop_in: ClassVar[str] = f"{_FOLDER}/zz-epyc.cfg"

    @classmethod
    def is_in_use(cls, host: Host, signs: Signs) -> bool:
        has_files = host.exists(cls.config) or (grub.has_only_sources(host) and host.exists(grub.DEFAULTS))
        return has_files and not (signs.by_systemd_boot or signs.by_other)

    def generator(self) -> Sequence[str]:
        if self.host.which("grub-mkconfig") and not self.host.which("update-grub"):
            return ("grub-mkconfig", "-o", self.config)
        return ("update-grub",)

    def lines(self) -> list[Line]:
        return self._lines(self.host.read(self.drop_in))

    def update_for(self, edit: Edit, notes: Notes) -> Update:
        text = None
        if edit != Edit():
            text = self._drop_in(self._source([path for path in self._files() if path < self.drop_in]), edit)
        return Update(self._lines(text), {self.drop_in: text})

    def variable_sets(self, shell: Shell) -> list[tuple[str, ...]]:
        """The variables of each kind of entry."""
        dom0 = tuple(other if shell.text(other) else name for name, other in zip(grub.LINUX, _DOM0))
        return list(dict.fromkeys([self.variables, dom0])) if self.variables == grub.LINUX else [self.variables]

    def _drop_in(self, shell: Shell, edit: Edit) -> str:
        sets = self.variable_sets(shell)
        foreign = [word for variables in sets for name in variables for word in grub.words(shell, name)]
        edit = precedence.with_spellings(foreign, edit, self.last_cpu)
        if len(sets) == 1 and shell.uncertain.isdisjoint(sets[0]):
            edit = precedence.still_needed(foreign, edit, self.last_cpu)
        takers = [grub.taker(shell, variables) for variables in sets]
        statements = []
        for name in dict.fromkeys(name for variables in sets for name in variables):
            added = " ".join(edit.add if name in takers else ())
            if edit.remove or (added and line.END in grub.words(shell, name)):
                statements.append(f"epyc_edit {name} '{' '.join(edit.remove)}' '{added}'\n")
            elif added:
                statements.append('{0}="${0} {1}"\n'.format(name, added.replace('"', '\\"')))
        calls_function = any(statement.startswith("epyc_edit") for statement in statements)
        return _HEADER + (_FUNCTION if calls_function else "") + "".join(statements)

    def _lines(self, drop_in: str | None) -> list[Line]:
        shell = self._source(self._files(), drop_in or "")
        return [self.line_from(shell, variables) for variables in self.variable_sets(shell)]

    def _files(self) -> list[str]:
        found = [path for path in self.host.glob(f"{_FOLDER}/[!.]*.cfg") if not self.host.is_dir(path)]
        return [grub.DEFAULTS, *sorted({*found, self.drop_in})]

    def _source(self, paths: list[str], drop_in: str = "") -> Shell:
        shell = Shell()
        shell.functions["epyc_edit"] = lambda args: _edit_variable(shell, args)
        for path in paths:
            shell.source(path, drop_in if path == self.drop_in else self.host.read(path) or "")
        return shell


def _edit_variable(shell: Shell, args: list[Value]) -> None:
    """What the drop-in's function does."""
    name, remove, add = [*args, [], []][:3]
    old, patterns = shell.variables.get(text_of(name), []), line.split(text_of(remove))
    words = [old[slice(*match.span())] for match in line.GRUB_WORD.finditer(text_of(old))]
    end = len(line.for_kernel([text_of(word) for word in words]))
    kept = [word for word in words[:end] if not line.matches(text_of(word), patterns)]
    space = Char(" ", "", 0, 0, "")
    shell.variables[text_of(name)] = [char for word in (*kept, add, *words[end:]) for char in (*word, space)]
