---
epyc_profile: hpc
