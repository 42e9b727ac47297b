# yaml-language-server: $schema=../../../meta/settings.schema.json
---
# Another tool owns this host's governor.
epyc_governor: unmanaged
