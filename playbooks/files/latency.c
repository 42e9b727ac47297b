/* SPDX-License-Identifier: GPL-3.0-or-later
 * The time that a written cache line takes to reach another core: half of a round trip between two pinned threads.
 */
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Between CCXs a line travels by way of its home memory channel, so one line alone would give one channel's figure. */
#define LINES 64
#define LINE_STRIDE (4096 + 256)
#define TRIPS_PER_LINE 256
/* Far more than a reply takes. Past it the other thread is not running, and may be waiting for this CPU. */
#define PATIENT_SPINS 100000

static char *lines;
static _Alignas(128) atomic_bool finished;

static atomic_long *line_for(long trip)
{
    return (atomic_long *)(lines + trip / TRIPS_PER_LINE % LINES * LINE_STRIDE);
}

static bool await(atomic_long *line, long value)
{
    for (long spins = 0; atomic_load_explicit(line, memory_order_acquire) != value; spins++) {
        if (spins > PATIENT_SPINS) {
            if (finished)
                return false;
            sched_yield();
        }
    }
    return true;
}

static void *reply(void *cpu)
{
    pin_this_thread(*(long *)cpu);
    for (long trip = 0; await(line_for(trip), 2 * trip + 1); trip++)
        atomic_store_explicit(line_for(trip), 2 * trip + 2, memory_order_release);
    return NULL;
}

static void round_trip(long trip)
{
    atomic_store_explicit(line_for(trip), 2 * trip + 1, memory_order_release);
    await(line_for(trip), 2 * trip + 2);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: latency CPU OTHER_CPU MILLISECONDS");
    long cpu = argument(argv[1], "CPU", 0, MAX_CPUS - 1);
    long other = argument(argv[2], "OTHER_CPU", 0, MAX_CPUS - 1);
    int64_t duration = argument(argv[3], "MILLISECONDS", 1, MAX_MILLISECONDS) * NS_PER_MS;
    if (cpu == other)
        errx(2, "the two CPUs must differ");

    pin_this_thread(cpu);
    lines = fresh_memory(LINES * LINE_STRIDE);
    for (long line = 0; line < LINES; line++)
        *line_for(line * TRIPS_PER_LINE) = 0;
    pthread_t partner;
    if ((errno = pthread_create(&partner, NULL, reply, &other)))
        err(1, "cannot start a thread");

    /* The first trip waits for the partner to start. The clock is read seldom, unless trips are slow. */
    round_trip(0);
    long trips = 0;
    int64_t start = now_ns(), elapsed = 0;
    for (long batch = 1; elapsed < duration; batch = 1 + trips * (NS_PER_MS / 10) / (elapsed + 1)) {
        while (batch--)
            round_trip(++trips);
        elapsed = now_ns() - start;
    }
    finished = true;
    pthread_join(partner, NULL);
    printf("trips %ld\none_way_ns %.2f\n", trips, elapsed / (2.0 * trips));
    return 0;
}
