---
# Groups such as generation_rome and nps_4, from the facts that an earlier run has left in the fact cache:
#   export ANSIBLE_CACHE_PLUGIN=jsonfile ANSIBLE_CACHE_PLUGIN_CONNECTION=~/.cache/ansible-facts
# They serve for choosing hosts. Plans never come from the cache.
plugin: ansible.builtin.constructed
strict: false
keyed_groups:
  - key: epyc.cpu.codename | lower
    prefix: generation
  - key: epyc.nps | string
    prefix: nps
