---
minor_changes:
  - >-
    ``bios`` records what it leaves staged in ``epyc_bios_record_dir`` on the controller. A reboot goes by that record
    where the BMC cannot tell what is pending.
  - Of a BMC's several systems, the only one with a BIOS is used without ``epyc_bmc_system``.
bugfixes:
  - >-
    A BMC that answers, but does not show the BIOS, its pending values or its jobs, no longer stops a reboot that has
    nothing staged.
  - Dell's attribute registry is found, so a value that the BIOS lacks or locks is refused before it is staged.
  - Enumerated values can be set on Supermicro, whose BIOS goes by their display names.
  - >-
    BIOS settings are staged on AMI firmware that answers 404 for its pending values, and on Gigabyte firmware that
    names no settings object.
  - >-
    The NPS advice for guests is followed where the BMC's summary has no core count, as on HPE. The cores come from the
    host's facts, or from the BMC's list of processors.
  - A BMC that refuses its own ETag is asked again with the strong form, and then without one.
  - Locks with several conditions are read as Lenovo and Supermicro mean them, and AMI's greyed-out attributes are seen.
  - In ``epyc_bios_attributes``, ``true`` and ``false`` work for attributes that take ``Enable`` and ``Disable``.
