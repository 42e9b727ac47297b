---
description: Pinned guests
extends: throughput
thp: never
numa_balancing: false
reserved: auto
irq_mode: reserved
advised_nps: guests
confine: slices
ksm: false
hugepages: guests
# Unpinned guests live on ordinary memory, and depend on both.
yields:
  unpinned_guests: [thp, numa_balancing]
reasons:
  thp: pinned guests use explicit huge pages
  numa_balancing: pinned guests' memory is bound already
  ksm: merged pages would cross nodes
