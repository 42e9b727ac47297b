---
description: Pinned threads that must not be interrupted
extends: throughput
thp: never
numa_balancing: false
reserved: auto
irq_mode: reserved
advised_nps: 4
confine: slices
idle_states_disabled: [C2]
isolation: [nohz_full, rcu_nocbs, managed_irq]
ksm: false
sysctl:
  kernel.nmi_watchdog: 0
  kernel.soft_watchdog: 0
  kernel.hung_task_timeout_secs: 600
  kernel.timer_migration: 0
  vm.stat_interval: 10
  net.core.busy_read: 50
  net.core.busy_poll: 50
reasons:
  ksm: merging and unmerging pages stalls their users
  sysctl: less periodic work, and sockets that poll before they sleep
  thp: compaction causes stalls
  numa_balancing: its page faults cause jitter
  idle_states_disabled: waking from C2 is slow
  isolation: ticks, RCU callbacks and queue IRQs leave the workload CPUs
