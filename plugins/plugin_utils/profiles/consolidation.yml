---
description: Oversubscribed guests
extends: throughput
thp: always
numa_balancing: true
guest_mode: shared
reasons:
  thp: guests on ordinary memory still get huge pages
  numa_balancing: memory follows unpinned guests
