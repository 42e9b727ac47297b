---
release_summary: >-
  To upgrade, run ``ccx.epyc.site`` once on each host. That moves the boot program from ``/usr/local/lib/epyc`` to
  ``/var/lib/epyc``, and needs no reboot; until then ``verify`` reports the old units as drift. Hosts that share
  ``/usr/local`` should be upgraded in one run. Upgrade every controller, because release 1.0.0 refuses a host whose
  record has the new format 2. Hosts with the profile ``latency`` or ``storage`` gain values; see the major changes.
major_changes:
  - >-
    ``plan``, ``site --check`` and ``site`` try the whole plan on the host first, and give every refusal at once.
    ``plan`` now fails wherever ``site`` would.
  - >-
    ``revert`` goes on after an item that it cannot undo, and names what it left.
minor_changes:
  - An unknown ``epyc_*`` variable draws a warning. List your own in ``epyc_own_variables``.
  - The roles ``plan``, ``guests`` and ``workloads`` set ``epyc_reboot_required``, as the others do.
  - The metric ``epyc_verify_failed`` says that ``verify`` could not compare a host with its plan.
  - Outcomes have a ``code``, and the action ``reboot`` has the option ``mode``.
  - >-
    The undocumented fact ``epyc_reboot_request`` and variable ``guests_result`` are gone. Use
    ``epyc_reboot_required`` and ``guests_to_restart``.
bugfixes:
  - A mask of one of our units or rules is refused. It used to replace ``/dev/null``.
  - No early unit waits for a network mount, and ``epyc-run`` stays out of a shared or read-only ``/usr/local``.
  - A fact cache can no longer cause a reboot.
  - >-
    ``revert`` refuses a misspelt ``epyc_hosts``, and every playbook refuses a host that an ``epyc_hosts`` in the
    inventory leaves out. An empty ``epyc_revert_roles`` reverts nothing.
  - >-
    Kernel arguments that YAML split at a comma are refused; quote them. If a lone ``1`` reached a host's line, run
    ``site``, which takes it away.
  - >-
    Hosts that boot a unified kernel image or through kernelstub are refused. Set ``epyc_boot_loader`` to ``none``,
    which also undoes the edits that had no effect.
  - >-
    A role call that lists one huge page size leaves the other alone. Use a ``count`` of 0, ``epyc_prune`` or ``site``
    to remove a pool.
  - Before Linux 5.16, huge pages end up on the planned nodes only.
  - What the running kernel lacks, such as ``nohz_full`` or a mode of amd-pstate, is ``not_applicable``.
  - An EPP that the governor ``performance`` would forbid after the next boot is refused.
  - >-
    Our files stay out of dracut's initramfs. An image that already holds one is built anew when that file is removed.
  - A guest's name that YAML read as a number is noted, or refused where it could mean another domain; quote it.
  - Confinement takes effect at once under systemd 257, and holds for PID 1 after a boot before systemd 253.
