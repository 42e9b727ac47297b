# A node as kubeadm leaves it, but for kubelet itself and its credentials, which the scenario brings.
mkdir -p /etc/systemd/system/kubelet.service.d /var/lib/kubelet /etc/cni/net.d
cat > /usr/lib/systemd/system/kubelet.service <<EOF
[Unit]
After=containerd.service
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
EOF
cat > /etc/systemd/system/kubelet.service.d/10-kubeadm.conf <<'EOF'
[Service]
Environment="KUBELET_CONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_EXTRA_ARGS
EOF
cat > /var/lib/kubelet/config.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: systemd
makeIPTablesUtilChains: false
evictionHard:
  memory.available: 50Mi
EOF

# Pods use the host's network, but a node without any network configuration is never ready.
echo '{"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "loopback"}]}' > /etc/cni/net.d/none.conflist
# The image's kernel has no overlayfs.
cat > /etc/containerd/config.toml <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {SystemdCgroup = true}
EOF

cd "$(mktemp -d)"
tar --create --file layer.tar --directory /usr/bin busybox
printf '{"architecture": "amd64", "os": "linux", "config": {"Cmd": ["/busybox", "sleep", "999999"]},
"rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' "$(sha256sum layer.tar | cut -c -64)" > config.json
echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' > manifest.json
tar --create --file /opt/pause.tar layer.tar config.json manifest.json
