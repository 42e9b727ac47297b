---
epyc_profile: storage
