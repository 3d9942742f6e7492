/* Prints the bytes a second that one core reads from a block of argv[1] bytes, in its best number of streams. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uint64_t line __attribute__((vector_size(64)));

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **words) {
    size_t lines = count > 1 ? strtoull(words[1], NULL, 10) / sizeof(line) / 8 * 8 : 0;
    line *block = aligned_alloc(4096, (lines * sizeof(line) + 4095) / 4096 * 4096);
    if (!lines || !block) return 1;
    memset(block, 1, lines * sizeof(line));
    double best = 0;
    volatile uint64_t kept;
    for (int round = 0; round < 20; round++) {
        size_t streams = 1 << round % 4, length = lines / streams;
        line sum = {0};
        double start = now();
        for (size_t at = 0; at < length; at++)
            for (size_t stream = 0; stream < streams; stream++) {
                __builtin_prefetch(block + stream * length + at + 32);
                sum ^= block[stream * length + at];
            }
        double rate = lines * sizeof(line) / (now() - start);
        kept = sum[0] ^ sum[7];
        if (rate > best) best = rate;
    }
    (void)kept;
    printf("%.0f\n", best);
}
