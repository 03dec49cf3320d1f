/* A task for the tests of limits. Its arguments are steps, each a verb and one word; sizes are MiB. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void check(int ok, const char *step) {
    if (!ok) {
        perror(step);
        exit(1);
    }
}

static volatile char *map(size_t bytes, int protection, int flags, int file) {
    void *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_NORESERVE | flags, file, 0);
    check(start != MAP_FAILED, "mmap");
    return start;
}

static void touch(size_t bytes, int advice) {
    volatile char *start = map(bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
    madvise((void *)start, bytes, advice);
    for (size_t at = 0; at < bytes; at += 4096) start[at] = 1;
}

static void scan(const char *path) {
    int file = open(path, O_RDONLY);
    size_t bytes = lseek(file, 0, SEEK_END);
    volatile char *start = map(bytes, PROT_READ, 0, file);
    for (size_t at = 0; at < bytes; at += 4096) (void)start[at];
}

static void *rest(void *unused) {
    sleep(300);
    return unused;
}

static void threads(long count) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    while (count--) check(pthread_create(&thread, &small, rest, NULL) == 0, "thread");
}

static void workers(long count) {
    while (count--) {
        pid_t child = fork();
        check(child >= 0, "fork");
        if (child == 0) _exit(rest(NULL) != NULL);
    }
}

int main(int count, char **words) {
    for (int at = 1; at + 1 < count; at += 2) {
        const char *verb = words[at], *word = words[at + 1];
        long number = atol(word);
        size_t bytes = (size_t)number << 20;
        if (!strcmp(verb, "reserve")) map(bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
        else if (!strcmp(verb, "touch")) touch(bytes, MADV_NOHUGEPAGE);
        else if (!strcmp(verb, "touch-huge")) touch(bytes, MADV_HUGEPAGE);
        else if (!strcmp(verb, "scan")) scan(word);
        else if (!strcmp(verb, "threads")) threads(number);
        else if (!strcmp(verb, "workers")) workers(number);
        else if (!strcmp(verb, "spin-ms")) while (clock() < number * (CLOCKS_PER_SEC / 1000)) {}
        else if (!strcmp(verb, "hold-ms")) usleep(number * 1000);
        else if (!strcmp(verb, "await")) while (access(word, F_OK)) usleep(10000);
        else if (!strcmp(verb, "make")) check(creat(word, 0600) >= 0, verb);
        else check(0, verb);
    }
    return 0;
}
