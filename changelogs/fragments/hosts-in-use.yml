---
minor_changes:
  - >-
    ``plan`` and ``report`` name earlier tuning that overlaps the plan, with its file and the setting that resolves it.
    ``HOST.json`` has it under ``plan.earlier_tuning``.
  - >-
    ``epyc_confine: slices``, and the profiles that ask for it, now stand beside Docker and containerd. Docker's
    ``daemon.json`` gets a ``cgroup-parent``, and ``system.slice`` is confined once Docker has been restarted. Set
    ``epyc_confine: services`` to keep such a host as it was.
  - Under ``slices``, root's Podman containers get the workload CPUs, unless libvirt shares ``machine.slice``.
  - "``verify`` names the work that has arrived beneath confined slices."
bugfixes:
  - >-
    ``epyc_services`` and ``epyc_confine_services`` reach the servers behind a service that runs no program, such as
    Debian's ``postgresql.service``. With ``restart: true`` they are restarted once.
  - A default page size of 1G is refused where ``vm.nr_hugepages`` in someone else's file would then count 1G pages.
  - Confined slices no longer trap OVS-DPDK, VPP or a Quadlet container, and CRI-O's conmon is not taken for Podman's.
  - "``nova.conf`` and the plan warn when a single CPU set would stop nova-compute."
