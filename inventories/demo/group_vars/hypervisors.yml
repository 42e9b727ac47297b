---
epyc_profile: virtualization
epyc_hugepages:
  - {size: 1G, total: 200G}
