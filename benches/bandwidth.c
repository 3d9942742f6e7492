/* Prints the bytes a second that one core reads from a block of argv[1] bytes, in its best number of streams. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uint64_t vector __attribute__((vector_size(16)));
typedef vector line[4];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static inline __attribute__((always_inline)) uint64_t read_all(line *block, size_t lines, size_t streams) {
    vector sums[2] = {0};
    for (size_t at = 0, length = lines / streams; at < length; at++)
#pragma GCC unroll 8
        for (size_t stream = 0; stream < streams; stream++) {
            vector *own = block[stream * length + at];
            __builtin_prefetch(own + 128);
            sums[0] ^= own[0] ^ own[1];
            sums[1] ^= own[2] ^ own[3];
        }
    return sums[0][0] ^ sums[0][1] ^ sums[1][0] ^ sums[1][1];
}

int main(int count, char **words) {
    size_t lines = count > 1 ? strtoull(words[1], NULL, 10) / sizeof(line) / 8 * 8 : 0;
    line *block = aligned_alloc(4096, (lines * sizeof(line) + 4095) / 4096 * 4096);
    if (!lines || !block) return 1;
    memset(block, 1, lines * sizeof(line));
    double best = 0;
    volatile uint64_t kept;
    for (int round = 0; round < 30; round++) {
        double start = now();
        kept = round % 3 == 0 ? read_all(block, lines, 1) : round % 3 == 1 ? read_all(block, lines, 4) : read_all(block, lines, 8);
        double rate = lines * sizeof(line) / (now() - start);
        if (rate > best) best = rate;
    }
    (void)kept;
    printf("%.0f\n", best);
}
