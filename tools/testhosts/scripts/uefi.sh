# SPDX-License-Identifier: GPL-3.0-or-later
# Swaps GRUB for systemd-boot. make-disk moves /boot/efi to a partition of its own.
kernel=$(ls /lib/modules)
. /etc/default/grub
echo "root=$(cut -d' ' -f1 /etc/fstab) ro $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" > /etc/kernel/cmdline
dpkg --purge grub-pc-bin grub2-common grub-common
rm -r /boot/grub /etc/default/grub

echo 'LABEL=ESP /boot/efi vfat umask=0077 0 0' >> /etc/fstab
mkdir -p /boot/efi/loader/entries "/boot/efi/$(cat /etc/machine-id)"
install -D /usr/lib/systemd/boot/efi/systemd-bootx64.efi /boot/efi/EFI/systemd/systemd-bootx64.efi
install -D /usr/lib/systemd/boot/efi/systemd-bootx64.efi /boot/efi/EFI/BOOT/BOOTX64.EFI
echo 'timeout 0' > /boot/efi/loader/loader.conf
echo type1 > /boot/efi/loader/entries.srel
BOOT_ROOT=/boot/efi kernel-install add "$kernel" "/boot/vmlinuz-$kernel" "/boot/initrd.img-$kernel"
# With the partition not yet mounted, kernel-install counts paths from the root file system.
sed -i 's| /boot/efi/| /|' /boot/efi/loader/entries/*.conf
