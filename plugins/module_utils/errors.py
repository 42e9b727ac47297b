# SPDX-License-Identifier: GPL-3.0-or-later
"""The errors that reach an operator as a message instead of a traceback."""

from __future__ import annotations


class EpycError(Exception):
    """A refusal or failure whose text names the cause and, where there is one, the way out."""


class Rejected(EpycError):
    """The host will not take a value, and trying again would not help. An original that it rejects is left."""


class NotApplicable(Exception):
    """The host has no such thing to tune; the text says why."""


def explain(error: Exception) -> str:
    """An error as one sentence for the operator."""
    if not isinstance(error, OSError):
        return str(error)
    hint = "; run as root (become: true)" if isinstance(error, PermissionError) else ""
    return f"{error.filename or 'the host'}: {error.strerror or error}{hint}"
