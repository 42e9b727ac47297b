---
minor_changes:
  - >-
    The plan pairs each GPU with its NICs and cores, under ``plan.gpus``. Devices in the facts have their bridges and
    their IOMMU group and mode.
  - >-
    New are the profile ``gpu``, its BIOS advice, the settings ``epyc_iommu`` and ``epyc_acs_redirect``, and findings on
    the IOMMU, ACS, GPUs without a near NIC and slow DIMMs.
  - >-
    ``plan`` writes ``slurm-nodes.conf`` and ``slurm-gres.conf`` for the fleet. A node's line keeps the operator's own
    words, and the cluster's choice of what a socket is.
  - >-
    ``epyc-launch`` gives a rank its GPU, NIC, cores and memory node, or an L3 or node with its OpenMP places.
    ``epyc_workloads: all`` installs it too. Services take ``per: gpu`` and ``per: drive``.
  - >-
    A new guest goes to the nodes of its passed-through devices, and ``near`` takes a list. A guest on several nodes
    sees each device on its cell, at a new PCI address; ``device_cells: false`` prevents that.
  - Pinned KVM guests get ``hint-dedicated`` at their next start.
bugfixes:
  - >-
    A domain with passed-through devices or ``maxMemory`` still starts once it is tuned. It gets no CPU model of
    40 address bits, and its virtual IOMMU gets ``caching_mode``.
