# SPDX-License-Identifier: GPL-3.0-or-later
# tuned and DPDK, both idle.
systemctl disable tuned.service dpdk.service
