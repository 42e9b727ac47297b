# SPDX-License-Identifier: GPL-3.0-or-later
"""The errors that reach an operator as a message instead of a traceback."""

from __future__ import annotations


class EpycError(Exception):
    """A refusal or failure whose text names the cause and, where there is one, the way out."""


class NotApplicable(Exception):
    """The host has no such thing to tune; the text says why."""
