---
# For ansible-test: the oldest Python that a managed host may have.
modules:
  python_requires: ">=3.9"
