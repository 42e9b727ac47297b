# yaml-language-server: $schema=../../../meta/settings.schema.json
---
epyc_profiles:
  cluster:
    extends: hpc
    reserved: {per: socket, cores: 1}
epyc_profile: cluster
epyc_reboot_drain: slurm
