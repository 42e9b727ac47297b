# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the variables of a shell file such as /etc/default/grub without running it.

Every character of a value remembers where it was written, so that an argument can be traced and edited in place.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..errors import EpycError

MAX_FILE_BYTES = 256 << 10
_MAX_NESTING = 32
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ASSIGNMENT = re.compile(rf"({_NAME})(\+?)=")
_PARAMETER = re.compile(rf"\$({_NAME})|\$\{{({_NAME})(?:\}}|(:?[-+]))")
_GAP = re.compile(r"(?:[ \t\r\ufeff]|\\\r?\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|\||[\n;&|()]")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"\\]?(\w+)")
_OPENERS, _CLOSERS = ("if", "case", "for", "while", "until", "{"), ("fi", "esac", "done", "}")
_PREFIXES = ("then", "else", "elif", "do", "!", "export", "readonly")


class Char(NamedTuple):
    text: str
    path: str
    start: int
    end: int
    # The quote that is open there, if any.
    quote: str


Value = list[Char]


class Word(NamedTuple):
    value: Value
    start: int
    end: int
    # For an assignment, its variable.
    name: str


def text_of(value: Value) -> str:
    return "".join(char.text for char in value)


class Shell:
    """The variables after some files have been sourced."""

    def __init__(self) -> None:
        self.variables: dict[str, Value] = {}
        # Each variable's last assignment, unless something after it may have changed the variable again.
        self.assignments: dict[str, Word] = {}
        # Variables whose value depends on a condition or on a command's output.
        self.uncertain: set[str] = set()
        self.functions: dict[str, Callable[[list[Value]], None]] = {}

    def text(self, name: str) -> str:
        return text_of(self.variables.get(name, []))

    def source(self, path: str, text: str) -> Shell:
        if len(text) > MAX_FILE_BYTES or "\0" in text:
            raise EpycError(f"{path} is not a text file of at most {MAX_FILE_BYTES >> 10} KiB")
        _Reader(self, path, text).run()
        return self


class _Reader:
    def __init__(self, shell: Shell, path: str, text: str) -> None:
        self.shell, self.path, self.text = shell, path, text
        self.at = 0
        self.depth = 0
        self.is_opaque = False
        self.first_long_quote: int | None = None

    def run(self) -> None:
        is_chained = False
        while self.at < len(self.text):
            start = self.at
            self._command(is_chained)
            operator = _OPERATOR.match(self.text, self.at)
            if operator is None:
                return
            is_chained = operator[0] in ("&&", "||", "|", "(") or (
                is_chained and not self.text[start : self.at].strip()
            )
            self.at = operator.end()

    def _command(self, is_chained: bool) -> None:
        assigned: list[Word] = []
        words: list[Word] = []
        for word in self._words():
            written = self.text[word.start : word.end]
            if words:
                words.append(word)
            elif word.name:
                assigned.append(word)
                self._assign(word, is_certain=not (self.depth or is_chained))
            elif not assigned and written in (*_OPENERS, *_CLOSERS, *_PREFIXES):
                self.depth = max(0, self.depth + (written in _OPENERS) - (written in _CLOSERS))
            else:
                words.append(word)
        if not words:
            return
        command = text_of(words[0].value)
        if own := next((word for word in assigned if word.name.startswith("GRUB_")), None):
            raise self._refusal(
                self.first_long_quote or own.start,
                f"a quote is misplaced, so that a shell would run {command[:40]!r} instead of setting {own.name}",
            )
        if command in (".", "source", "eval"):
            self.shell.uncertain.update(self.shell.variables)
            self.shell.assignments.clear()
        elif command == "unset" and not (self.depth or is_chained):
            for word in words[1:]:
                self.shell.variables.pop(text_of(word.value), None)
                self.shell.assignments.pop(text_of(word.value), None)
        elif command in self.shell.functions and len(words) > 1:
            self.shell.functions[command]([word.value for word in words[1:]])
        self._skip_here_document(words[0].start)

    def _skip_here_document(self, start: int) -> None:
        if marker := _HERE_DOCUMENT.search(self.text, start, self.at):
            end = re.compile(rf"^\t*{marker[1]}$", re.MULTILINE).search(self.text, self.at)
            self.at = end.end() if end else self.at

    def _assign(self, word: Word, is_certain: bool) -> None:
        shell = self.shell
        if is_certain:
            shell.variables[word.name], shell.assignments[word.name] = word.value, word
        else:
            shell.assignments.pop(word.name, None)
        if is_certain and not self.is_opaque:
            shell.uncertain.discard(word.name)
        else:
            shell.uncertain.add(word.name)

    def _words(self) -> Iterator[Word]:
        while True:
            gap = _GAP.match(self.text, self.at)
            start = self.at = gap.end() if gap else self.at
            if self.at >= len(self.text) or _OPERATOR.match(self.text, self.at):
                return
            self.is_opaque = False
            name, value = "", []
            if assignment := _ASSIGNMENT.match(self.text, self.at):
                name, self.at = assignment[1], assignment.end()
                value = self._variable(name) if assignment[2] else []
            value = value + self._until(" \t\r\n;&|()", "", 0)
            yield Word(value, start, self.at, name)

    def _until(self, stops: str, quote: str, nesting: int) -> Value:
        """The value up to one of `stops`, or to the end of the text."""
        if nesting > _MAX_NESTING:
            raise self._refusal(self.at, "quotes and expansions are nested too deeply")
        value: Value = []
        while self.at < len(self.text) and (char := self.text[self.at]) not in stops:
            following = self.text[self.at + 1 : self.at + 2]
            if quote == "'":
                value.append(self._take(1, quote))
            elif char == "\\" and following == "\n":
                self.at += 2
            elif char == "\\" and following and (not quote or following in '$`"\\'):
                value.append(self._take(2, quote))
            elif char == '"' or (char == "'" and not quote):
                value += self._enclosed(1, char, char, nesting)
            elif char in "$`":
                value += self._expansion(quote, nesting)
            else:
                value.append(self._take(1, quote))
            if len(value) > MAX_FILE_BYTES:
                raise self._refusal(self.at, "a value is too long")
        return value

    def _take(self, length: int, quote: str) -> Char:
        self.at += length
        return Char(self.text[self.at - 1], self.path, self.at - length, self.at, quote)

    def _enclosed(self, opening: int, closer: str, quote: str, nesting: int) -> Value:
        start = self.at
        self.at += opening
        value = self._until(closer, quote, nesting + 1)
        if self.at >= len(self.text):
            # An unclosed quote pairs up with the next line's, so the fault shows only at the end of the file.
            opener = self.text[start : start + opening]
            raise self._refusal(self.first_long_quote or start, f"{opener} is never closed")
        if self.first_long_quote is None and re.search(rf"\n{_NAME}=\Z", self.text[start : self.at]):
            self.first_long_quote = start
        self.at += 1
        return value

    def _expansion(self, quote: str, nesting: int) -> Value:
        if match := _PARAMETER.match(self.text, self.at):
            name, operator = match[1] or match[2], match[3]
            value = self._variable(name)
            if not operator:
                self.at = match.end()
                return value
            other = self._enclosed(len(match[0]), "}", quote, nesting)
            is_set = bool(value) if operator[0] == ":" else name in self.shell.variables
            if operator[-1] == "+":
                return other if is_set else []
            return value if is_set else other
        if self.text.startswith("`", self.at):
            self._enclosed(1, "`", "'", nesting)
        elif self.text.startswith("${", self.at):
            self._enclosed(2, "}", quote, nesting)
        elif self.text.startswith("$(", self.at):
            self._skip_substitution(nesting)
        else:
            return [self._take(1, quote)]
        self.is_opaque = True
        return []

    def _skip_substitution(self, nesting: int) -> None:
        start, open_brackets = self.at, 1
        self.at += 2
        while open_brackets:
            self._until("()", "", nesting + 1)
            if self.at >= len(self.text):
                raise self._refusal(start, "$( is never closed")
            open_brackets += 1 if self.text[self.at] == "(" else -1
            self.at += 1

    def _variable(self, name: str) -> Value:
        self.is_opaque |= name in self.shell.uncertain
        return self.shell.variables.get(name, [])

    def _refusal(self, offset: int, fault: str) -> EpycError:
        number = self.text.count("\n", 0, offset) + 1
        return EpycError(f"{self.path}, line {number}: {fault}. Mend that line, then run again.")
