---
minor_changes:
  - >-
    A guest takes ``vcpus`` and ``memory`` from its domain unless they are given, and its ``name`` may be a pattern, so
    ``epyc_guests: [{name: "*"}]`` tunes every domain. The plan says when a guest changes size.
  - "``epyc_reserved: minimal`` reserves CPU 0's core, and one core on each other node that has I/O devices."
  - The plan has the keys ``map`` and ``moves``, which ``plan`` prints and the report draws.
  - >-
    Huge pages that are given as a ``total`` or ``count`` follow bound services, guests and DPDK. On a host with both a
    pool and ``epyc_services``, the next ``site`` moves the pages; ``hugepages: false`` on a service keeps them even.
bugfixes:
  - >-
    Reserved cores, guests, services and device cores no longer meet each other, other domains or another tool's
    affinity. What a running guest or service holds stays taken until it restarts.
  - The plan says when unpinned guests can run on pinned guests' cores.
  - Every run says that a guest's pool is short, and none advises its restart.
  - A guest that is too large for the memory of the node that it is ``near`` fills that node first.
  - A ``revert`` that would take the huge pages from guests that stay tuned is refused.
  - A domain's ``revert`` follows a rename, and keeps a size that its owner has set since.
  - >-
    A listed domain keeps its huge pages where they come from a pool that is not ours, and ``epyc_kernel_args_absent``
    no longer takes away the pool of a domain that is not listed.
