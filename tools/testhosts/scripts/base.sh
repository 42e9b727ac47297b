# SPDX-License-Identifier: GPL-3.0-or-later
# Makes plain Debian a server that boots quickly under emulation. Runs inside the image.
kernel=$(ls /lib/modules)

echo guest > /etc/hostname
echo '127.0.0.1 localhost guest' > /etc/hosts
: > /etc/resolv.conf
echo LANG=C.UTF-8 > /etc/default/locale
echo 0e9c0e9c0e9c4e9c8e9c0e9c0e9c0e9c > /etc/machine-id
echo 'UUID=0e9c0e9c-0000-4000-8000-000000000001 / ext4 noatime 0 0' > /etc/fstab

useradd --create-home --shell /bin/sh --password '*' tester
install -D --owner tester --mode 600 /tmp/authorized_keys /home/tester/.ssh/authorized_keys
echo 'tester ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/tester
rm /etc/ssh/ssh_host_rsa_key* /etc/ssh/ssh_host_ecdsa_key*
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' > /etc/ssh/sshd_config.d/guest.conf
sed -i '/pam_motd/d' /etc/pam.d/sshd

# SSH uses mgmt0, so that tests can take fast0 down.
nic() {
    printf '[Match]\nDriver=%s\n[Link]\nName=%s\n' "$2" "$1" > "/etc/systemd/network/10-$1.link"
    printf '[Match]\nName=%s\n[Network]\nAddress=%s\nLinkLocalAddressing=no\n' "$1" "$3" \
        > "/etc/systemd/network/10-$1.network"
}
nic mgmt0 virtio_net 10.0.2.15/24
nic fast0 e1000e 10.0.3.15/24
systemctl enable systemd-networkd.service
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer getty.target getty-static.service serial-getty@.service modprobe@.service systemd-binfmt.service \
    systemd-journal-flush.service systemd-pstore.service systemd-random-seed.service systemd-tmpfiles-clean.timer \
    systemd-update-utmp.service systemd-update-utmp-runlevel.service user@.service
systemctl set-default multi-user.target

# Building system call filters, and announcing hundreds of terminals and memory blocks, take half of a boot.
mkdir -p /etc/systemd/system.conf.d /etc/systemd/system/systemd-udev-trigger.service.d
printf '[Manager]\nManagerEnvironment=SYSTEMD_SECCOMP=0\n' > /etc/systemd/system.conf.d/guest.conf
cat > /etc/systemd/system/systemd-udev-trigger.service.d/guest.conf <<EOF
[Service]
ExecStart=
ExecStart=udevadm trigger --action=add -s block -s cpu -s net -s nvme -s pci -s virtio
EOF

mv /opt/sitecustomize.py /etc/python3.*/

depmod "$kernel"
if [ -d /etc/initramfs-tools ]; then
    echo RESUME=none > /etc/initramfs-tools/conf.d/resume
    update-initramfs -u
else
    mkdir -p /etc/tiny-initramfs
    printf 'AUTO_MODULES=no\nMICROCODE=no\nINCLUDE_MODULES=virtio_pci,virtio_blk,crc32c_generic,ext4\n' \
        > /etc/tiny-initramfs/tiny-initramfs.conf
    update-tirfs
fi

# What grub-install would do, but for the boot sectors, which make-disk writes.
mkdir -p /boot/grub
cp -r /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage -O i386-pc -p '(,msdos1)/boot/grub' -o /boot/grub/i386-pc/core.img biosdisk part_msdos ext2
grub-editenv /boot/grub/grubenv create
# The guards against speculation protect nothing under emulation, and cost much there. Random addresses make QEMU
# translate a program afresh each time it runs.
quick='nopti nospectre_v2 retbleed=off spec_rstack_overflow=off norandmaps init_on_alloc=0'
quick="$quick cryptomgr.notests no_timer_check tsc=reliable"
cat > /etc/default/grub <<EOF
GRUB_DEFAULT=0
GRUB_TIMEOUT=0
GRUB_DISTRIBUTOR=Debian
GRUB_CMDLINE_LINUX_DEFAULT="$quick"
GRUB_CMDLINE_LINUX="console=ttyS0"
GRUB_TERMINAL=serial
GRUB_SERIAL_COMMAND="serial --speed=115200"
GRUB_DISABLE_OS_PROBER=true
EOF

# The kernel package is repacked as it is installed, without most drivers, so that reinstalling it takes seconds.
cd /srv/repository
dpkg-deb --raw-extract linux-image-"$kernel"_*.deb /tmp/kernel
rm linux-image-"$kernel"_*.deb
(cd /tmp/kernel && find . -path ./DEBIAN -prune -o -type f -print | while read -r file; do [ -e "/$file" ] || echo "$file"; done | xargs rm)
dpkg-deb -Znone --build /tmp/kernel .
for deb in *.deb; do
    dpkg-deb --field "$deb"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$deb" "$(stat -c %s "$deb")" "$(sha256sum "$deb" | cut -c -64)"
done > Packages

chmod +x /opt/grub-probe
cat > /opt/finish-layer <<'EOF'
#!/bin/sh
# The last step in building this image, and each one derived from it.
set -eu
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /var/lib/apt/lists/*
echo 'deb [trusted=yes] file:/srv/repository ./' > /etc/apt/sources.list.d/local.list
env -u APT_CONFIG apt-get update
python3 -m compileall -q /usr/lib/python3.* /usr/lib/python3 || true
if [ -d /boot/grub ]; then
    # GRUB names the root by UUID only if it sees this link.
    link=/dev/disk/by-uuid/$(/opt/grub-probe --target=fs_uuid)
    mkdir -p "$link"
    mv /usr/sbin/grub-probe /opt/grub-probe.real
    cp /opt/grub-probe /usr/sbin/grub-probe
    update-grub
    mv /opt/grub-probe.real /usr/sbin/grub-probe
    rmdir "$link" /dev/disk/by-uuid /dev/disk
fi
EOF
chmod +x /opt/finish-layer
