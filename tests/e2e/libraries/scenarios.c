/* Uses the library of net.mind in the way that its one argument names. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libnet.h"
#include "libother.h"

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

typedef int32_t Product(int64_t, const float *, const float *, float *);

/* Field 0 is the size of the address space, and field 1 the resident size. */
static long pages(int field) {
    long sizes[2];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld %ld", &sizes[0], &sizes[1]) == 2);
    fclose(file);
    return sizes[field];
}

static int threads(void) {
    int count = -2;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

/* Large enough for several threads. The buffers start `offset` elements after an aligned address. */
static void check_product(Product *product, int offset) {
    enum { N = 203, BYTES = 16 * N * N };
    float *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    float *a = memory + offset, *b = a + N * N, *c = b + N * N;
    for (int i = 0; i < N * N; i++) a[i] = (i + offset) % 7, b[i] = i % 5;
    c[N * N] = -1;
    CHECK(product(N, a, b, c) == 0 && c[N * N] == -1);
    for (int i = 0; i < N * N; i += 97) {
        float sum = 0;
        for (int k = 0; k < N; k++) sum += a[i / N * N + k] * b[k * N + i % N];
        CHECK(c[i] == sum);
    }
    munmap(memory, BYTES);
}

static void values(void) {
    double sum;
    int32_t product;
    uint8_t bytes[2] = {0, 77};
    bool flag;
    CHECK(mind_scalars(0.5f, 0.25, -3, 200, true, 1LL << 40, 7, 100, false, &sum, &product, bytes, &flag) == 0);
    CHECK(sum == 0x1p40 + 0.75 && product == -21 && bytes[0] == 44 && bytes[1] == 77 && flag);
    int64_t shape[2];
    CHECK(mind_differences_result_shapes(5, shape) == 0 && shape[0] == 4);
    CHECK(mind_product(0, NULL, NULL, NULL) == 0);
    CHECK(strstr(mind_pick_signature(), "{\"name\":\"x\",\"dtype\":\"f32\",\"shape\":[{\"dim\":0}]}"));
}

static void two_libraries(void) {
    int64_t answer;
    check_product(mind_product, 0);
    check_product(mind_other_product, 0);
    CHECK(mind_depth(-1, &answer) == 6004 && *mind_depth_last_error() && !*mind_other_product_last_error());
}

static void unaligned(void) {
    for (int offset = 1; offset < 16; offset += 2) check_product(mind_product, offset);
}

/* A kernel that reads beyond its operands faults here. */
static void end_of_memory(void) {
    enum { MOST = 70, BYTES = 1 << 16 };
    char *memory = mmap(NULL, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + BYTES, BYTES, PROT_NONE) == 0);
    static float c[MOST * MOST];
    for (int n = 1; n <= MOST; n++) {
        float *ones = (float *)(memory + BYTES) - n * n;
        for (int i = 0; i < n * n; i++) ones[i] = 1;
        CHECK(mind_product(n, ones, ones, c) == 0 && c[n * n - 1] == n);
    }
}

static void overlapping(void) {
    float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
    CHECK(mind_swap(4, a, b, a, b) == 0 && a[0] == 5 && a[3] == 8 && b[0] == 1 && b[3] == 4);
    CHECK(mind_product(2, b, b, b) == 0 && b[0] == 7 && b[1] == 10 && b[2] == 15 && b[3] == 22);
    CHECK(mind_differences(4, b, b + 1) == 0 && b[1] == 3 && b[2] == 5 && b[3] == 7);
}

static void allocated(void) {
    float x[] = {1, 2, 3}, *front = NULL, *back = NULL;
    int64_t shapes[3];
    CHECK(mind_cut_result_shapes(3, shapes) == 0 && shapes[0] == -1 && shapes[1] == 3 && shapes[2] == -1);
    CHECK(mind_cut(3, x, 4, &front, shapes, x, &back, shapes + 2) == 6001 && !front && !back);
    CHECK(mind_cut(3, x, 1, &front, NULL, x, &back, shapes + 2) == 6001 && strstr(mind_cut_last_error(), "null"));
    x[0] = 1, x[1] = 2, x[2] = 3;
    CHECK(mind_cut(3, x, 1, &front, shapes, x, &back, shapes + 2) == 0 && shapes[0] == 1 && shapes[2] == 2);
    CHECK(front[0] == 1 && back[0] == 2 && back[1] == 3 && x[0] == -1 && x[2] == -3);
    mind_cut_free(front);
    mind_cut_free(back);
    mind_cut_free(NULL);
}

/* A step that touches more than the first page of its state faults here. */
static void in_place(void) {
    enum { N = 1 << 20, PAGE = 1 << 16 };
    float *log = mmap(NULL, 4 * N, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), last;
    CHECK(log != MAP_FAILED && mprotect(log, PAGE, PROT_READ | PROT_WRITE) == 0);
    for (int at = 1; at < 100; at += 3) CHECK(mind_record(N, log, at, 3, log, &last) == 0 && last == at);
    CHECK(log[99] == 99 && log[100] == 0);
    CHECK(mind_record(4, log, 1, 1, log + 1, &last) == 0 && log[0] == 0 && log[1] == 0 && log[2] == 1 && log[4] == 3);
}

static void *call_often(void *argument) {
    float x[] = {1, 2}, y;
    char name[32];
    int64_t index = 1000 + (intptr_t)argument, depth;
    snprintf(name, sizeof name, "%d", (int)index);
    CHECK(mind_pick(2, x, index, &y) == 6001);
    for (int round = 0; round < 20; round++) check_product(mind_product, (intptr_t)argument);
    CHECK(mind_depth(99000, &depth) == 0 && depth == 99000);
    CHECK(strstr(mind_pick_last_error(), name));
    return NULL;
}

static void concurrent(void) {
    pthread_t callers[6];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 128 << 10);
    for (intptr_t i = 0; i < 6; i++) CHECK(pthread_create(&callers[i], &small_stack, call_often, (void *)i) == 0);
    for (int i = 0; i < 6; i++) pthread_join(callers[i], NULL);
}

static void forked(void) {
    pthread_t caller;
    check_product(mind_product, 0);
    CHECK(threads() == 3 && pthread_create(&caller, NULL, call_often, NULL) == 0);
    for (int round = 0; round < 10; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            check_product(mind_product, 0);
            exit(threads() == 3 ? 0 : 2);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    pthread_join(caller, NULL);
}

static void errors(void) {
    static float x[100000];
    float y;
    int64_t shape[2];
    CHECK(mind_pick(-1, x, 0, &y) == 6001 && strstr(mind_pick_last_error(), "`n` is -1"));
    CHECK(mind_pick(4, NULL, 0, &y) == 6001 && strstr(mind_pick_last_error(), "`x` is null"));
    CHECK(mind_product(1LL << 32, x, x, x) == 6001 && strstr(mind_product_last_error(), "overflows"));
    CHECK(mind_differences_result_shapes(0, shape) == 6001);
    long before = 0;
    for (int round = 0; round < 2000; round++) {
        CHECK(mind_huge(1LL << (40 + round % 23), &y) == 6004);
        CHECK(mind_pick(100000, x, 200000, &y) == 6001);
        if (round == 10) before = pages(0);
    }
    CHECK(pages(0) == before && mind_pick(100000, x, 199999, &y) == 0 && y == 1);
}

static void million_calls(void) {
    float x[] = {1, 2, 3}, y;
    long before[2] = {0, 0};
    for (int round = 0; round < 1000000; round++) {
        CHECK(mind_pick(3, x, round % 6, &y) == 0 && y == x[round % 3] + round % 6 / 3);
        if (round == 10 || round == 20) before[0] = pages(0), before[1] = pages(1);
    }
    CHECK(pages(0) == before[0] && pages(1) <= before[1] + 64);
}

static void unloading(void) {
    long before = 0;
    for (int round = 0; round < 20; round++) {
        void *library = dlopen("./libshared.so", RTLD_NOW);
        CHECK(library);
        check_product((Product *)dlsym(library, "mind_other_product"), 0);
        CHECK(threads() >= 3 && dlclose(library) == 0);
        if (round == 3) before = pages(0);
    }
    /* A thread that has been joined may stay listed for a moment. */
    for (int wait = 0; wait < 5000 && threads() > 1; wait++) usleep(1000);
    CHECK(threads() == 1 && pages(0) == before);
}

static void closed_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0 && mind_say(7) == 0);
    char line[16] = "";
    CHECK(read(ends[0], line, 15) == 7 && strcmp(line, "line 7\n") == 0);
    close(ends[0]);
    CHECK(mind_say(8) == 6101 && strstr(mind_say_last_error(), "Broken pipe"));
}

/* Sets the bits that flush subnormals and round towards zero, and tells whether they were set. */
static bool spoil_float_mode(void) {
#ifdef __x86_64__
    unsigned bits = 0xe040, old = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(old | bits);
#else
    unsigned bits = 0x1c00000, old = __builtin_aarch64_get_fpcr();
    __builtin_aarch64_set_fpcr(old | bits);
#endif
    return (old & bits) == bits;
}

static void float_mode(void) {
    enum { N = 203 };
    static float a[N * N], b[N * N], usual[N * N], spoilt[N * N];
    for (int i = 0; i < N * N; i++) a[i] = 1e-41f * (i % 7 + 1), b[i] = 0.3f + i % 5;
    CHECK(mind_other_product(N, a, b, usual) == 0 && usual[0] > 0);
    CHECK(!spoil_float_mode() && mind_product(N, a, b, spoilt) == 0);
    CHECK(memcmp(usual, spoilt, sizeof usual) == 0 && spoil_float_mode());
}

#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), 0

int main(int argc, char **argv) {
    CHECK(argc == 2);
    SCENARIO(values);
    SCENARIO(two_libraries);
    SCENARIO(unaligned);
    SCENARIO(end_of_memory);
    SCENARIO(overlapping);
    SCENARIO(allocated);
    SCENARIO(in_place);
    SCENARIO(concurrent);
    SCENARIO(forked);
    SCENARIO(errors);
    SCENARIO(million_calls);
    SCENARIO(unloading);
    SCENARIO(closed_pipe);
    SCENARIO(float_mode);
    return 2;
}
