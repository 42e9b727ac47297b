---
minor_changes:
  - >-
    ``epyc_reboot_drain_timeout`` sets how long a shipped drain hook waits, and ``epyc_reboot_delete_emptydir`` lets the
    ``kubernetes`` hook evict pods with an ``emptyDir``.
  - The facts' ``state.work`` has the keys ``containers`` and ``node_pods``.
bugfixes:
  - >-
    The ``libvirt`` hook shuts domains down and starts those that ran, so they come back tuned. It used to save them.
    It refuses a paused domain, leaves a saved one saved, and holds autostart back until the undrain.
  - >-
    The ``slurm`` and ``kubernetes`` hooks leave a node out of service if someone else took it out, and keep Slurm's
    reason. If release 1.0.0 left a node cordoned or domains saved, return those by hand.
  - >-
    The ``slurm`` undrain fails if slurmd does not answer within 10 minutes, and the ``kubernetes`` undrain no longer
    trusts a ``Ready`` from before the reboot.
  - >-
    Static pods and those of DaemonSets no longer stop a reboot or a benchmark. Running containers of Proxmox, LXC and
    Incus do.
