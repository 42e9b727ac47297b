---
minor_changes:
  - >-
    A guest takes ``vcpus`` and ``memory`` from its domain unless they are given, and its ``name`` may be a pattern, so
    ``epyc_guests: [{name: "*"}]`` tunes every domain. The plan says when a guest changes size.
