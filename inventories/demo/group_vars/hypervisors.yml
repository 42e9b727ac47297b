---
epyc_profile: virtualization
epyc_guests:
  - {name: db, vcpus: 24, memory: 20G, count: 10}
