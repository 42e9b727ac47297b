---
- name: Shut the domains down, and keep them from starting at boot
  ccx.epyc.drain:
    tool: libvirt
    step: drain
