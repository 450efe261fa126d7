// Starting programs: scripts that are not in place, and children that must keep the view.

#include "view.h"

#define PRELOAD "LD_PRELOAD"
// As much as the kernel reads.
#define FIRST_LINE 256

static const char *library;

__attribute__((constructor)) static void find_library(void) {
    Dl_info found;
    if (dladdr(&library, &found)) library = found.dli_fname;
}

static size_t length_of(char *const words[]) {
    size_t length = 0;
    while (words && words[length]) length++;
    return length;
}

// This library comes last, since it passes few calls on. `preload` needs `preload_size` bytes.
static size_t preload_size(const char *others) { return sizeof PRELOAD + strlen(others) + strlen(library ?: "") + 2; }

static char *with_library(const char *others, char *preload) {
    char *end = stpcpy(stpcpy(preload, PRELOAD "="), others);
    if (!strstr(others, library)) strcpy(stpcpy(end, *others ? ":" : ""), library);
    return preload;
}

static const char *value_in(char *const environment[], const char *setting) {
    size_t length = strcspn(setting, "=") + 1;
    const char *value = NULL;
    for (size_t index = 0; environment && environment[index]; index++)
        if (strncmp(environment[index], setting, length) == 0) value = environment[index] + length;
    return value;
}

// Scripts often set LD_PRELOAD for an allocator, and some clear the environment. `kept` needs room
// for four more entries than `given`. A stoker within the run gives its own runs another view.
static char *const *keep_view(char *const given[], char *kept[], char *preload) {
    const char *settings = view.project ? value_in(given, view.variables[0]) : NULL;
    const char *journal = view.project ? value_in(given, view.variables[1]) : NULL;
    if (!view.project || !library || (journal && !*journal) || (settings && !ends_with(view.variables[0], settings)))
        return given;
    char **next = kept;
    for (size_t index = 0; given && given[index]; index++)
        if (!starts_with(given[index], PRELOAD "=")) *next++ = given[index];
    *next++ = with_library(value_in(given, PRELOAD "=") ?: "", preload);
    if (!settings) *next++ = (char *)view.variables[0];
    if (!journal) *next++ = (char *)view.variables[1];
    *next = NULL;
    return kept;
}

// Reads the `#!` line of a script into `line`. A script without one is the shell's.
static bool read_first_line(const char *path, char *line) {
    long file = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t length = KERNEL(read, file, line, FIRST_LINE - 1);
    KERNEL(close, file);
    line[length > 0 ? length : 0] = '\0';
    if (starts_with(line, "\177ELF")) return false;
    if (!starts_with(line, "#!")) strcpy(line, "#!/bin/sh");
    char *end = line + strcspn(line, "\n");
    while (end > line && strchr(" \t", end[-1])) end--;
    *end = '\0';
    return true;
}

// The program in place is used if it is the same, since it finds its libraries from where it is.
static const char *binary_of(const struct file *file) {
    struct stat status;
    bool is_same = status_of(file->path, &status) && status.st_ino == file->status.st_ino;
    return is_same || KERNEL(faccessat, AT_FDCWD, file->actual, X_OK) != 0 ? file->path : file->actual;
}

// Returns the program to start, and fills `words`, which needs room for four more than `argv`.
// The kernel would tell a script the path of its copy. It is to see the project's, as in `$0`.
static const char *prepare(const char *path, bool is_searched, char *const argv[], char *words[], struct file *file,
                           char *line) {
    const char *program = path;
    // This library is in the store, so a program that starts after that has moved would have no view.
    if (view.project && !mode_of(view.store)) return errno = ESTALE, NULL;
    // If a name on the PATH is a script of the project, its interpreter reads it through the view.
    enum search result = is_searched && !strchr(path, '/') ? NOT_IN_VIEW : search(AT_FDCWD, path, FOLLOW_LINK, file);
    if (result == FAILED || (result == SEARCHED && !exists(file) && (errno = file->error))) return NULL;
    if (view.project) record(STARTED, result == SEARCHED ? file->path : path, "", 0);
    if (result == SEARCHED) record_read(READ, file);
    if (result == SEARCHED && file->source > IN_PLACE && S_ISREG(file->status.st_mode)) {
        if (!(file->status.st_mode & S_IXUSR)) return errno = EACCES, NULL;
        program = binary_of(file);
        if (read_first_line(file->actual, line)) {
            char *interpreter = line + 2 + strspn(line + 2, " \t");
            char *gap = interpreter + strcspn(interpreter, " \t");
            char *argument = gap + strspn(gap, " \t");
            *gap = '\0';
            program = *words++ = interpreter;
            if (*argument) *words++ = argument;
            *words++ = (char *)path;
            if (length_of(argv) > 0) argv++;
        }
    } else if (result == SEARCHED) {
        program = for_kernel(file, path);
    }
    while (argv && *argv) *words++ = *argv++;
    *words = NULL;
    return program;
}

// Declares `program`, which is NULL if there is none, `words` and `kept`.
#define PREPARE(is_searched)                                              \
    struct file file;                                                     \
    char line[FIRST_LINE];                                                \
    char preload[preload_size(value_in(environment, PRELOAD "=") ?: "")]; \
    char *words[length_of(argv) + 4];                                     \
    char *room[length_of(environment) + 4];                               \
    char *const *kept = keep_view(environment, room, preload);            \
    const char *program = prepare(path, is_searched, argv, words, &file, line);

#define EXECUTE(name, is_searched)                                                        \
    REPLACE(int, name, const char *path, char *const argv[], char *const environment[]) { \
        PREPARE(is_searched)                                                              \
        return program ? NEXT(name)(program, words, kept) : -1;                           \
    }
EXECUTE(execve, false)
EXECUTE(execvpe, true)

REPLACE(int, execv, const char *path, char *const argv[]) { return own_execve(path, argv, environ); }

REPLACE(int, execvp, const char *path, char *const argv[]) { return own_execvpe(path, argv, environ); }

#define SPAWN(name, is_searched)                                                                                      \
    REPLACE(int, name, pid_t *pid, const char *path, const void *actions, const void *attributes, char *const argv[], \
            char *const environment[]) {                                                                              \
        PREPARE(is_searched)                                                                                          \
        /* The actions may enter another folder first. */                                                             \
        if (!program) return NEXT(name)(pid, path, actions, attributes, argv, kept);                                  \
        return NEXT(name)(pid, program, actions, attributes, words, kept);                                            \
    }
SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

// These two start the shell within the C library, with the process's own environment.
static void restore_environment(void) {
    const char *others = getenv(PRELOAD) ?: "";
    char preload[preload_size(others)];
    if (!view.project || !library) return;
    if (!strstr(others, library)) setenv(PRELOAD, with_library(others, preload) + sizeof PRELOAD, 1);
    for (size_t index = 0; index < COUNT(view.variables); index++)
        if (!value_in(environ, view.variables[index])) putenv((char *)view.variables[index]);
}

REPLACE(int, system, const char *command) {
    restore_environment();
    return NEXT(system)(command);
}

REPLACE(FILE *, popen, const char *command, const char *mode) {
    restore_environment();
    return NEXT(popen)(command, mode);
}

// Finding a function takes a lock, which a child of `vfork` must not.
__attribute__((constructor)) static void find_functions(void) {
    (void)NEXT(execve);
    (void)NEXT(execvpe);
}
