# SPDX-License-Identifier: GPL-3.0-or-later
# Xen takes the serial port, and dom0 writes through Xen.
sed -i 's/console=ttyS0/console=hvc0/' /etc/default/grub
echo 'GRUB_CMDLINE_XEN="console=com1 com1=115200,8n1"' >> /etc/default/grub
systemctl disable xendomains.service
