# SPDX-License-Identifier: GPL-3.0-or-later
# The image's own initramfs is generic, since no guest runs while it is built. Later ones are host-only, as on RHEL.
dracut --force --no-hostonly "/boot/initrd.img-$(ls /lib/modules)" "$(ls /lib/modules)"
echo 'hostonly=yes' > /etc/dracut.conf.d/hostonly.conf
