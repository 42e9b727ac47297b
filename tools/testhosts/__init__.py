# SPDX-License-Identifier: GPL-3.0-or-later
"""Debian containers and rebootable QEMU guests to test against, built without a registry."""
