# SPDX-License-Identifier: GPL-3.0-or-later
# A cluster of one node, with its controller.
cat > /etc/slurm/slurm.conf <<EOF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
NodeName=guest NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=guest Default=YES
EOF
echo 'CgroupPlugin=disabled' > /etc/slurm/cgroup.conf
systemctl enable munge.service slurmctld.service slurmd.service
