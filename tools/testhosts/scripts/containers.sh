# SPDX-License-Identifier: GPL-3.0-or-later
# Docker, Podman and PostgreSQL. The kernel has no modules for bridges, firewalls or overlays.
mkdir -p /etc/docker /etc/containers /srv/box/bin
cat > /etc/docker/daemon.json <<END
{
    "bridge": "none",
    "iptables": false,
    "ip6tables": false,
    "storage-driver": "vfs"
}
END
printf '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\ngraphroot = "/var/lib/containers/storage"\n' \
    > /etc/containers/storage.conf

# A container's whole file system.
cp /usr/bin/busybox /srv/box/bin/
for name in grep sleep; do ln -s busybox "/srv/box/bin/$name"; done

# Masked, Docker counts as not installed, so a test can have it arrive later.
systemctl mask containerd.service docker.service docker.socket
systemctl disable podman.service podman-auto-update.service podman-auto-update.timer podman-restart.service || true
pg_lsclusters | grep main
