# yaml-language-server: $schema=../../../meta/settings.schema.json
---
epyc_profile: storage
