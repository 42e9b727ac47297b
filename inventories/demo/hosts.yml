---
# Simulated hosts. `make demo` builds each from its description in host_vars/.
hypervisors:
  hosts:
    rome-hypervisor:
compute:
  hosts:
    milan-hpc:
storage:
  hosts:
    turin-nvme:
