---
major_changes:
  - >-
    Hosts with ``/boot`` on LVM, software RAID, btrfs or ZFS, and Proxmox hosts, get their trial boot by kexec instead
    of a refusal. ``epyc_reboot_kexec: false`` turns that off, and hosts with ``epyc_reboot_without_trial`` keep their
    plain reboot.
minor_changes:
  - A hardware watchdog that nobody uses guards the trial boot.
bugfixes:
  - >-
    Only the command line's own effects decide a trial. Other drift fails the host, and causes no further reboot.
  - >-
    No reboot happens under running work. Your drain hook can now run more than once for a host, and your undrain hook
    also runs after a failed drain. The trial's timer waits for work to end, unless ``epyc_reboot_force`` is true.
  - >-
    The trial's and the last good entry keep arguments that a condition or tuned's ``$tuned_params`` adds, and conflicts
    with those are refused.
  - >-
    Under GRUB with BLS entries, ours are named ``~a-epyc-*.conf`` so that grubby sorts them last; ``site`` renames an
    old one. ``GRUB_DEFAULT`` and the links ``/etc/grub2*.cfg`` are followed.
