/* SPDX-License-Identifier: GPL-3.0-or-later
 * What the measuring programs share. Each prints its figures as lines of "NAME VALUE".
 */
#pragma once
#define _GNU_SOURCE

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define MAX_CPUS 8192
#define MAX_MILLISECONDS 3600000
#define NS_PER_MS 1000000
#define NS_PER_S 1000000000

static inline long argument(const char *text, const char *name, long low, long high)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < low || value > high)
        errx(2, "%s must be a whole number from %ld to %ld", name, low, high);
    return value;
}

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Memory that no thread has touched yet, so that each page lands where it is first written. */
static inline void *fresh_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "cannot map %zu bytes", bytes);
    return memory;
}

static inline void pin_this_thread(long cpu)
{
    cpu_set_t set[MAX_CPUS / CPU_SETSIZE] = {0};
    CPU_SET_S(cpu, sizeof set, set);
    if (sched_setaffinity(0, sizeof set, set))
        err(1, "cannot run on CPU %ld", cpu);
}
