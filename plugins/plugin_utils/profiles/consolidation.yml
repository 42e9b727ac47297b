---
description: Oversubscribed guests
extends: throughput
thp: always
numa_balancing: true
