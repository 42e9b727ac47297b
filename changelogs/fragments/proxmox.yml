---
minor_changes:
  - >-
    On a Proxmox host the role ``guests`` tunes the listed VMs with ``qm set``, with check mode, diff, ``verify`` and
    ``revert``, and pins each vCPU thread when its VM starts. ``site`` used to leave them alone, but made their pool.
  - The facts' ``state.virt`` has the keys ``proxmox`` and ``xen_types``.
bugfixes:
  - >-
    Proxmox's files are read as qemu-server reads them, including pending changes, templates, huge pages without cells,
    VMs of one name and containers. A guest with a ``vmid`` is that VM, whatever its name.
  - >-
    ``proxmox.sh`` deletes cells that are no longer planned, keeps the flags of ``cpu``, and asks for no huge pages on a
    node above 9.
  - >-
    Domains that would not start once tuned are refused. That is one whose PCI expander bus names a cell that it loses,
    one with its own ``-smp``, ``-m`` or ``-numa`` for QEMU, SEV with ``virtio-transitional``, SEV-ES and SNP with SMM,
    SNP with pflash, and an HVM or PVH guest of Xen with over 128 vCPUs. A domain's own ``-cpu`` gets a warning.
