---
- name: Start the domains that ran, and restore autostart
  ccx.epyc.drain:
    tool: libvirt
    step: undrain
