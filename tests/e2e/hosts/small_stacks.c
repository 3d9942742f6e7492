/* Calls the library on a thread or a fiber with so many bytes of stack, or the least that a thread may have. */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "libcase.h"

enum { GUARD = 1 << 20 };
static int64_t results[6];

static void *calls(void *unused) {
#include "calls.inc"
    return unused;
}

static void on_thread(size_t bytes) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, bytes < (size_t)PTHREAD_STACK_MIN ? (size_t)PTHREAD_STACK_MIN : bytes) ||
        pthread_create(&thread, &attributes, calls, NULL) || pthread_join(thread, NULL))
        exit(2);
}

static void on_fiber(size_t bytes) {
    static ucontext_t host, fiber;
    char *memory = mmap(NULL, GUARD + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD, PROT_NONE) || getcontext(&fiber)) exit(2);
    fiber.uc_stack.ss_sp = memory + GUARD;
    fiber.uc_stack.ss_size = bytes;
    fiber.uc_link = &host;
    makecontext(&fiber, (void (*)(void))calls, 0);
    swapcontext(&host, &fiber);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    (strcmp(argv[1], "fiber") == 0 ? on_fiber : on_thread)(atol(argv[2]));
    for (int i = 0; i < 6; i++) printf("%ld%c", (long)results[i], i < 5 ? ' ' : '\n');
    return 0;
}
