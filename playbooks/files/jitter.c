/* SPDX-License-Identifier: GPL-3.0-or-later
 * How late a pinned thread of ordinary priority wakes from a timed sleep.
 */
#include "probe.h"

#include <sys/prctl.h>

/* Long enough for the idle governor to pick the deepest state on offer, as it would under a waiting service. */
#define SLEEP_NS (2 * NS_PER_MS)

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: jitter CPU MILLISECONDS");
    pin_this_thread(argument(argv[1], "CPU", 0, MAX_CPUS - 1));
    int64_t duration = argument(argv[2], "MILLISECONDS", 1, MAX_MILLISECONDS) * NS_PER_MS;
    /* By default the kernel may be 50 microseconds late on purpose. */
    if (prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L))
        err(1, "cannot set the timer slack");

    size_t limit = duration / SLEEP_NS + 1, count = 0;
    int64_t *late = fresh_memory(limit * sizeof *late);
    int64_t end = now_ns() + duration;
    do {
        int64_t due = now_ns() + SLEEP_NS;
        struct timespec wake = {due / NS_PER_S, due % NS_PER_S};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR)
            ;
        late[count++] = now_ns() - due;
    } while (count < limit && now_ns() < end);

    qsort(late, count, sizeof *late, ascending);
    printf("wakeups %zu\nmedian_us %.3f\n", count, late[count / 2] / 1e3);
    printf("p99_us %.3f\nmax_us %.3f\n", late[count * 99 / 100] / 1e3, late[count - 1] / 1e3);
    return 0;
}
