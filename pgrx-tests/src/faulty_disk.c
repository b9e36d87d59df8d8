/* Preloaded into one server, to make its flushes slow, hang or fail.
 *
 * The file that FAULTY_DISK names holds "MILLISECONDS ERRNO PART". A flush of any file whose path
 * has PART in it takes that long, or until the plan changes, and then fails unless ERRNO is 0. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long elapsed_ms(const struct timespec *start)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - start->tv_sec) * 1000 + (now.tv_nsec - start->tv_nsec) / 1000000;
}

static int flush(long call, int fd)
{
    char link[32], path[4096] = "", part[64];
    struct timespec start;
    long delay;
    int error;

    clock_gettime(CLOCK_MONOTONIC, &start);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0)
        return -1;
    for (;; usleep(5000)) {
        FILE *plan = fopen(getenv("FAULTY_DISK"), "r");
        if (!plan || fscanf(plan, "%ld %d %63s", &delay, &error, part) != 3)
            abort();
        fclose(plan);
        if (!strstr(path, part))
            return syscall(call, fd);
        if (elapsed_ms(&start) >= delay)
            return error ? (errno = error, -1) : syscall(call, fd);
    }
}

int fdatasync(int fd) { return flush(SYS_fdatasync, fd); }

int fsync(int fd) { return flush(SYS_fsync, fd); }
