# SPDX-License-Identifier: GPL-3.0-or-later
# Has UEFI start GRUB. make-disk moves /boot/efi to a partition of its own.
echo 'LABEL=ESP /boot/efi vfat umask=0077 0 0' >> /etc/fstab
mkdir -p /boot/efi/EFI/BOOT
cp -r /usr/lib/grub/x86_64-efi /boot/grub/
grub-mkimage -O x86_64-efi -p '(,gpt1)/boot/grub' -o /boot/efi/EFI/BOOT/BOOTX64.EFI part_gpt ext2
