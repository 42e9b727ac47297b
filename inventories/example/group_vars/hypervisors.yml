# yaml-language-server: $schema=../../../meta/settings.schema.json
---
epyc_profile: virtualization
epyc_guests:
  - {name: db, vcpus: 24, memory: 20G, count: 4}
  - {name: web, vcpus: 4, memory: 8G, count: 8}
epyc_reboot_drain: libvirt
