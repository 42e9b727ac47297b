---
# Untried: this file has not run on a hosted service. .ci/run calls the same make targets.
name: CI
"on":
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-galaxy, test-versions]
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests take earlier releases from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          # The last is the default.
          python-version: |
            3.9
            3.13
            3.11
      - run: make ${{ matrix.target }}
  hosts:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [test-containers, test-vm]
    steps:
      - uses: actions/checkout@v4
      - run: >-
          sudo apt-get update && sudo apt-get install --yes --no-install-recommends debian-archive-keyring e2fsprogs
          fdisk mmdebstrap openssh-client podman python3-venv qemu-system-x86 qemu-utils runc uidmap
      - run: sudo make ${{ matrix.target }}
