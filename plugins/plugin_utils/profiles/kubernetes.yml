---
description: Kubernetes nodes with the static CPU manager
extends: throughput
numa_balancing: false
reserved: auto
irq_mode: reserved
reasons:
  numa_balancing: kubelet places pods and their memory
