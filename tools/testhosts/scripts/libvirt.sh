# SPDX-License-Identifier: GPL-3.0-or-later
echo 'security_driver = "none"' >> /etc/libvirt/qemu.conf
systemctl disable libvirt-guests.service
