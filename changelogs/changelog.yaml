---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: First release.
