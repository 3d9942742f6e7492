/* Prints the f32 multiply-adds a second of one core, from independent chains that never leave the registers. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12
#define STEPS 20000000L

typedef float vector __attribute__((vector_size(4 * LANES)));

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
    volatile float opaque = 0.5f;
    double best = 0;
    for (int round = 0; round < 10; round++) {
        vector factor = (vector){0} + opaque, term = factor + opaque, sums[CHAINS];
        for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor + (float)chain;
        double start = now();
        for (long step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
            for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + term;
        }
        double rate = STEPS * CHAINS * LANES / (now() - start);
        for (int chain = 0; chain < CHAINS; chain++) opaque += 0 * sums[chain][0] * sums[chain][LANES - 1];
        if (rate > best) best = rate;
    }
    printf("%.0f\n", best);
}
