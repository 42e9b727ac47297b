# SPDX-License-Identifier: GPL-3.0-or-later
"""The places in shared files that hold a command line. Each edits single words and leaves every other byte alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import EpycError
from . import grubenv, line
from .shell import Shell, Value, text_of

Span = tuple[int, int]


def bls_key(key: str) -> re.Pattern[str]:
    """Finds the values of a key in an entry. systemd-boot ends a line at a carriage return too."""
    return re.compile(rf"(?:\A|(?<=[\r\n]))[ \t\ufeff]*{key}[ \t]+([^\r\n]*)")


@dataclass
class Source:
    path: str
    # Whether our arguments are added here. Unwanted ones are taken out everywhere.
    takes_ours: bool = True
    # Tells the sources of one file apart.
    variable: str = ""

    def words(self, text: str) -> list[str]:
        raise NotImplementedError

    def delete(self, text: str, index: int) -> str:
        raise NotImplementedError

    def insert(self, text: str, index: int, args: Sequence[str]) -> str:
        raise NotImplementedError


class PlainSource(Source):
    """A line that is written as the kernel gets it."""

    def regions(self, text: str) -> list[Span]:
        raise NotImplementedError

    def words(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self._spans(text)]

    def delete(self, text: str, index: int) -> str:
        start, end = self._spans(text)[index]
        if text[end : end + 1] in (" ", "\t"):
            end += 1
        elif any(first < start <= last for first, last in self.regions(text)):
            start -= 1
        return text[:start] + text[end:]

    def insert(self, text: str, index: int, args: Sequence[str]) -> str:
        spans, added = self._spans(text), " ".join(args)
        if index and spans:
            at, added = spans[index - 1][1], f" {added}"
        elif spans:
            at, added = spans[0][0], f"{added} "
        elif regions := self.regions(text):
            at = regions[0][0]
        else:
            raise EpycError(f"{self.path} holds no kernel command line to add to")
        return text[:at] + added + text[at:]

    def _spans(self, text: str) -> list[Span]:
        spans = []
        for start, end in self.regions(text):
            if text.count('"', start, end) % 2:
                number = text.count("\n", 0, start) + 1
                raise EpycError(f'{self.path}, line {number}: " is never closed. Mend that line, then run again.')
            spans += [match.span() for match in line.WORD.finditer(text, start, end)]
        return spans


class CmdlineFile(PlainSource):
    """/etc/kernel/cmdline, whose lines are joined."""

    def regions(self, text: str) -> list[Span]:
        return [match.span(1) for match in re.finditer(r"^\ufeff?(?![ \t\ufeff]*#)(.*)", text, re.MULTILINE)]


class FirstLine(PlainSource):
    def regions(self, text: str) -> list[Span]:
        return [(int(text.startswith("\ufeff")), len(text.partition("\n")[0]))]


class Options(PlainSource):
    """The `options` lines of a Boot Loader Specification entry."""

    def regions(self, text: str) -> list[Span]:
        return [match.span(1) for match in bls_key("options").finditer(text)]


class EnvironmentVariable(PlainSource):
    """A variable in grubenv, a file that must keep its size."""

    def regions(self, text: str) -> list[Span]:
        span = grubenv.span(text, self.variable)
        return [span] if span else []

    def delete(self, text: str, index: int) -> str:
        return self._padded(super().delete(text, index), _size(text))

    def insert(self, text: str, index: int, args: Sequence[str]) -> str:
        return self._padded(super().insert(text, index, args), _size(text))

    def _padded(self, text: str, size: int) -> str:
        body = re.sub(r"(?<=\n)#*\s*\Z", "", text)
        if _size(body) > size:
            raise EpycError(
                f"{self.variable} would make {self.path} {_size(body)} bytes long, and GRUB's environment block "
                f"holds {size}; shorten epyc_kernel_args, or use fewer of epyc_isolation's CPU lists"
            )
        return body + "#" * (size - _size(body))


class MenuFallback(PlainSource):
    """The value that grub.cfg gives a variable which grubenv lacks. It stands between double quotes."""

    def regions(self, text: str) -> list[Span]:
        name = self.variable
        match = re.search(rf'^\s*if \[ -z "\$\{{?{name}\}}?" \] *; then\s+set {name}="(.*)"[ \t]*$', text, re.MULTILINE)
        return [match.span(1)] if match else []

    def words(self, text: str) -> list[str]:
        return [word.replace('\\"', '"') for word in super().words(text)]

    def insert(self, text: str, index: int, args: Sequence[str]) -> str:
        return super().insert(text, index, [arg.replace('"', '\\"') for arg in args])


class ShellVariable(Source):
    """A variable in /etc/default/grub. It is edited where it is assigned, as grubby and YaST expect."""

    def words(self, text: str) -> list[str]:
        return line.GRUB_WORD.findall(Shell().source(self.path, text).text(self.variable))

    def delete(self, text: str, index: int) -> str:
        value, spans = self._parse(Shell().source(self.path, text))
        start, end = spans[index]
        doomed = value[start - 1 : end] if start else value[start : end + 1]
        for char in sorted(set(doomed), key=lambda char: -char.start):
            text = text[: char.start] + text[char.end :]
        return text

    def insert(self, text: str, index: int, args: Sequence[str]) -> str:
        shell = Shell().source(self.path, text)
        (value, spans), added = self._parse(shell), " ".join(args)
        if index < len(spans):
            char = value[spans[index][0]]
            return text[: char.start] + _quoted(f"{added} ", char.quote) + text[char.start :]
        word = shell.assignments.get(self.variable)
        if word is None:
            earlier = f"${self.variable} " if value or self.variable in shell.uncertain else ""
            newline = "\n" if text and not text.endswith("\n") else ""
            return f'{text}{newline}{self.variable}="{earlier}{_quoted(added, _DOUBLE)}"\n'
        start = text.index("=", word.start) + 1
        written = text[start : word.end]
        # What looks empty here may hold a command's output.
        added = f" {added}" if written.strip("\"'") else added
        if written[-1:] in ('"', "'") and not (value and value[-1].end == word.end):
            return text[: word.end - 1] + _quoted(added, written[-1]) + text[word.end - 1 :]
        if written == text_of(value):
            return text[:start] + _quoted(written + added, "") + text[word.end :]
        return text[: word.end] + _quoted(added, "") + text[word.end :]

    def _parse(self, shell: Shell) -> tuple[Value, list[Span]]:
        value = shell.variables.get(self.variable, [])
        return value, [match.span() for match in line.GRUB_WORD.finditer(text_of(value))]


_DOUBLE = '"'


def _quoted(text: str, open_quote: str) -> str:
    """`text` as it must be written where `open_quote` is open."""
    if open_quote == "'":
        return text.replace("'", "'\\''")
    escaped = re.sub(r'(["$`\\])', r"\\\1", text)
    return escaped if open_quote else f'"{escaped}"'


def _size(text: str) -> int:
    return len(text.encode("utf-8", "surrogateescape"))
