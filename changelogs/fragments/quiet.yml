---
major_changes:
  - >-
    Two profiles gain values, which change their hosts at the next ``site``, without a reboot. ``latency`` turns off
    KSM, the lockup watchdogs and timer migration, slows vmstat and the hung task check, and turns on busy polling.
    To keep a value of yours, make its entry in ``epyc_sysctl``, or ``epyc_ksm``, ``unmanaged``. ``storage`` gives
    NVMe drives the scheduler ``none`` and ``rq_affinity`` 2; ``epyc_disks: unmanaged`` keeps yours.
minor_changes:
  - "``epyc_sysctl`` and ``epyc_sysfs`` set any kernel value, and merge through profiles."
  - The role ``devices`` sets ``epyc_nics``, ``epyc_vfio`` and ``epyc_disks``.
  - >-
    ``epyc_isolated`` isolates part of the workload CPUs. ``epyc_verify_noise_seconds`` and the module ``noise`` name
    what interrupts them.
  - The report names who holds ``/dev/cpu_dma_latency``.
bugfixes:
  - THP sizes that had a setting of their own, as is possible from Linux 6.8, follow ``epyc_thp`` unless they are off.
