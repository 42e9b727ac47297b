/* SPDX-License-Identifier: GPL-3.0-or-later
 * Memory bandwidth by a[i] = b[i] + s * c[i], counted as 24 bytes an element. OMP_* variables place the threads.
 */
#include "probe.h"

#include <linux/mempolicy.h>
#include <omp.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An ordinary store first reads its cache line, which is traffic that the 24 bytes do not count. */
#ifdef __SSE2__
#include <immintrin.h>
#define finish_stores _mm_sfence
#else
#define finish_stores()
#endif

#if defined __AVX512F__
typedef __m512d vector;
#define store _mm512_stream_pd
#elif defined __AVX__
typedef __m256d vector;
#define store _mm256_stream_pd
#elif defined __SSE2__
typedef __m128d vector;
#define store _mm_stream_pd
#else
typedef double vector __attribute__((vector_size(16), may_alias));
#define store(address, value) (*(vector *)(address) = (value))
#endif

#define LANES (sizeof(vector) / sizeof(double))
#define PAGE_DOUBLES 512
#define MAX_NODES 1024
#define MIN_PASSES 2

/* One thread's share of the arrays, which that thread maps and first touches. */
struct share {
    double *a, *b, *c;
    size_t length;
};

/* Small whole numbers: every result is exact, with or without fused multiply-add. */
static double b_at(size_t i) { return (double)(int)(i & 0xffff); }
static double c_at(size_t i) { return (double)(int)((i >> 16 & 0xfff) + 1); }

static void bind_memory(long node)
{
    enum { BITS = 8 * sizeof(unsigned long) };
    unsigned long mask[MAX_NODES / BITS] = {0};
    mask[node / BITS] = 1UL << node % BITS;
    if (syscall(SYS_set_mempolicy, MPOL_BIND, mask, MAX_NODES + 1))
        err(1, "cannot bind memory to node %ld", node);
}

static struct share touch(size_t length)
{
    /* Arrays a power of two apart compete for the same cache and TLB sets, which cost 14% on Zen 3. */
    size_t stride = ((length / PAGE_DOUBLES + 63) / 64 * 64 + 37) * PAGE_DOUBLES;
    double *memory = fresh_memory(3 * stride * sizeof(double));
    struct share share = {memory, memory + stride, memory + 2 * stride, length};
    /* One array at a time, so that each gets adjacent physical pages. Interleaved, they cost 13% on Zen 3. */
    for (size_t i = 0; i < length; i++)
        share.a[i] = -1;
    for (size_t i = 0; i < length; i++)
        share.b[i] = b_at(i);
    for (size_t i = 0; i < length; i++)
        share.c[i] = c_at(i);
    return share;
}

__attribute__((noinline)) static void triad(double *a, const double *b, const double *c, double s, size_t length)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < length; i += LANES)
        store(a + i, *(const vector *)(b + i) + s * *(const vector *)(c + i));
    finish_stores();
}

static size_t count_wrong(struct share share, double s)
{
    size_t wrong = 0;
    for (size_t i = 0; i < share.length; i++)
        wrong += share.a[i] != b_at(i) + s * c_at(i);
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        errx(2, "usage: triad MEBIBYTES MILLISECONDS [MEMORY_NODE]");
    size_t bytes = (size_t)argument(argv[1], "MEBIBYTES", 1, 1L << 24) << 20;
    int64_t duration = argument(argv[2], "MILLISECONDS", 0, MAX_MILLISECONDS) * NS_PER_MS;
    /* Before the first parallel region, whose threads inherit the policy. */
    if (argc == 4)
        bind_memory(argument(argv[3], "MEMORY_NODE", 0, MAX_NODES - 1));

    int threads = omp_get_max_threads();
    size_t length = bytes / (3 * sizeof(double)) / threads / PAGE_DOUBLES * PAGE_DOUBLES;
    if (!length)
        errx(2, "%s MiB is too little for %d threads", argv[1], threads);

    int64_t start = 0, elapsed = 0;
    long passes = 0;
    size_t wrong = 0;
#pragma omp parallel reduction(+ : wrong)
    {
        if (omp_get_num_threads() != threads)
            errx(1, "got %d of %d threads", omp_get_num_threads(), threads);
        struct share share = touch(length);
#pragma omp barrier
#pragma omp single
        start = now_ns();
        /* The factor differs in each pass, so the check fails unless the last one wrote every element. */
        while (passes < MIN_PASSES || elapsed < duration) {
            triad(share.a, share.b, share.c, passes + 1, length);
#pragma omp barrier
#pragma omp single
            {
                passes++;
                elapsed = now_ns() - start;
            }
        }
        wrong = count_wrong(share, passes);
    }
    if (wrong)
        errx(1, "%zu elements hold a wrong result", wrong);
    printf("threads %d\npasses %ld\n", threads, passes);
    printf("gb_per_s %.4f\n", 3.0 * sizeof(double) * length * threads * passes / elapsed);
    return 0;
}
