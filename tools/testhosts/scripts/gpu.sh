# SPDX-License-Identifier: GPL-3.0-or-later
# A cluster of one node as its operator wrote it, before any tuning.
cat > /etc/slurm/slurm.conf <<EOF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=32
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
Include nodes.conf
PartitionName=all Nodes=guest Default=YES
EOF
echo 'NodeName=guest NodeAddr=127.0.0.1 CPUs=2 Features=fast,liquid Gres=gpu:standin:2' > /etc/slurm/nodes.conf
echo 'ConstrainCores=yes' > /etc/slurm/cgroup.conf
systemctl disable slurmctld.service slurmd.service

cat > /tmp/threads.c <<'EOF'
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("SLURM_PROCID");
#pragma omp parallel
    {
        cpu_set_t allowed;
        sched_getaffinity(0, sizeof allowed, &allowed);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &allowed)) printf("rank %s thread %d cpu %d\n", rank, omp_get_thread_num(), cpu);
    }
}
EOF
gcc -fopenmp -o /usr/local/bin/threads /tmp/threads.c
