# SPDX-License-Identifier: GPL-3.0-or-later
# Tests start these once they have configured them.
systemctl disable fio.service munge.service slurmd.service
