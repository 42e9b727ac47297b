---
bugfixes:
  - revert - on ESXi, warn when the power policy stays at the tuned value because the login message holds no original,
    as after a host profile has rewritten it.
  - report - the finding ``slow_dimms`` words a single module in the singular.
