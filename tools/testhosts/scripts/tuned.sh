# SPDX-License-Identifier: GPL-3.0-or-later
echo throughput-performance > /etc/tuned/active_profile
echo manual > /etc/tuned/profile_mode
systemctl enable tuned.service
