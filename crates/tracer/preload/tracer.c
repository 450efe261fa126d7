// Notes in a journal each log and checkpoint that a process opens for writing. It changes no call.
//
// Nothing here allocates or locks, since files are also opened between `vfork` and `exec`.

#include "replace.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Half the kernel's limit, so that the buffer fits the smallest stack of a thread.
#define LONGEST 2048
// A data set may be cached as a million `.pt` files.
#define MOST_CHECKPOINTS 64
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum kind { OTHER, LOG, CHECKPOINT };

static const char LOG_ENDS[][20] = {
    "metrics.csv", "trainer_state.json", "_results.json", ".wandb",
    // W&B's own file is written by a program in Go, which no library sees. This one is beside it.
    "logs/debug.log",
};
static const char CHECKPOINT_ENDS[][16] = {
    ".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors", ".keras", ".h5", ".pdparams", "model.bin",
};

// The name of the file that this thread opened last, if that was for reading and is of interest.
static __thread __attribute__((tls_model("initial-exec"))) uint64_t just_read;

static uint64_t hash(const char *text) {
    uint64_t sum = 14695981039346656037u;
    for (; *text; text++) sum = (sum ^ (unsigned char)*text) * 1099511628211u;
    return sum;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool ends_with(const char *text, size_t length, const char *end) {
    size_t own = strlen(end);
    return length >= own && !strcmp(text + length - own, end);
}

static enum kind kind_of(const char *path) {
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT(LOG_ENDS); i++)
        if (ends_with(path, length, LOG_ENDS[i])) return LOG;
    for (size_t i = 0; i < COUNT(CHECKPOINT_ENDS); i++)
        if (ends_with(path, length, CHECKPOINT_ENDS[i])) return CHECKPOINT;
    return strstr(name_of(path), "tfevents") ? LOG : OTHER;
}

// TensorBoard opens its file anew for every value.
static bool is_news(const char *path) {
    static uint64_t seen[256];
    uint64_t sum = hash(path);
    uint64_t *slot = &seen[sum % COUNT(seen)];
    return __atomic_exchange_n(slot, sum, __ATOMIC_RELAXED) != sum;
}

static bool find_path(int file, char *path) {
    char link[] = "/proc/self/fd/..........";
    char *end = strchr(link, '.');
    for (int rest = file; rest >= 10; rest /= 10) end++;
    end[1] = '\0';
    for (int rest = file; *end != '/'; rest /= 10) *end-- = '0' + rest % 10;
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, LONGEST);
    if (length <= 0 || length == LONGEST) return false;
    path[length] = '\0';
    return true;
}

// Appends `RANK HOW PATH` and a zero byte, in one write. src/journal.rs reads it.
static __attribute__((noinline)) void record(int file, enum kind kind, const char *how) {
    static unsigned checkpoints;
    const char *journal = getenv("STOKER_JOURNAL");
    const char *rank = getenv("RANK");
    char path[LONGEST];
    if (!journal || !*journal || !find_path(file, path) || !is_news(path)) return;
    if (kind == CHECKPOINT && (strstr(path, "/.cache/") || checkpoints++ >= MOST_CHECKPOINTS)) return;

    struct iovec parts[] = {
        {(void *)rank, rank ? strspn(rank, "0123456789") : 0},
        {(void *)how, strlen(how)},
        {path, strlen(path) + 1},
    };
    long out = syscall(SYS_openat, AT_FDCWD, journal, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (out < 0) return;
    syscall(SYS_writev, out, parts, COUNT(parts));
    syscall(SYS_close, out);
}

static void note_open(int file, const char *path, bool is_written) {
    if (file < 0) return;
    enum kind kind = kind_of(path);
    uint64_t name = kind == OTHER ? 0 : hash(name_of(path));
    bool is_copy = name == just_read;
    just_read = is_written ? 0 : name;
    if (kind == OTHER || !is_written) return;

    int error = errno;
    struct stat status;
    bool has_content = syscall(SYS_fstat, file, &status) == 0 && status.st_size > 0;
    record(file, kind, has_content ? " appended " : is_copy ? " copied " : " made ");
    errno = error;
}

static int opened(int file, const char *path, int flags) {
    note_open(file, path, (flags & O_ACCMODE) != O_RDONLY);
    return file;
}

// Careful writers give a file its name only once it is whole.
static int renamed(int result, int folder, const char *path) {
    enum kind kind = result == 0 ? kind_of(path) : OTHER;
    if (kind == OTHER) return result;
    int error = errno;
    long file = syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC);
    if (file >= 0) {
        record(file, kind, " made ");
        syscall(SYS_close, file);
    }
    errno = error;
    return result;
}

#define OPENERS(size)                                                                       \
    REPLACE(int, open##size, const char *path, int flags, ...) {                            \
        MODE_AFTER(flags)                                                                   \
        return opened(REAL(open##size)(path, flags, mode), path, flags);                    \
    }                                                                                       \
    REPLACE(int, openat##size, int folder, const char *path, int flags, ...) {              \
        MODE_AFTER(flags)                                                                   \
        return opened(REAL(openat##size)(folder, path, flags, mode), path, flags);          \
    }                                                                                       \
    REPLACE(FILE *, fopen##size, const char *path, const char *mode) {                      \
        FILE *stream = REAL(fopen##size)(path, mode);                                       \
        if (stream) note_open(fileno(stream), path, strpbrk(mode, "wa+"));                  \
        return stream;                                                                      \
    }
OPENERS()
OPENERS(64)

REPLACE(int, rename, const char *from, const char *to) {
    return renamed(REAL(rename)(from, to), AT_FDCWD, to);
}

REPLACE(int, renameat, int from_folder, const char *from, int folder, const char *to) {
    return renamed(REAL(renameat)(from_folder, from, folder, to), folder, to);
}
