# yaml-language-server: $schema=../../../meta/settings.schema.json
---
epyc_profile: database
epyc_hugepages:
  - {size: 2M, total: 25%}
