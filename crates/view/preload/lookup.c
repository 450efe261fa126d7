// Which file a path means.

#include "view.h"

// The kernel's own limit.
#define MOST_LINKS 40
#define BYTECODE "/__pycache__/"

static bool take(struct file *file, enum source source, const char *actual) {
    struct stat status;
    mode_t mode = status_in_layer(actual, &status);
    if (!mode) return false;
    // A folder is used in place where it can be, so that what the view cannot see lands there too.
    if (!S_ISDIR(mode) || !exists(file) || !S_ISDIR(file->status.st_mode)) {
        file->status = status;
        strcpy(file->actual, actual);
    }
    file->source = mode == DELETED ? GONE : source;
    return true;
}

static bool find_in_layers(struct file *file, int first_layer) {
    char actual[LONGEST];
    for (int layer = first_layer; view.layers[layer]; layer++)
        if (in_layer(view.layers[layer], file->path, actual) && take(file, layer ? INHERITED : OWN, actual))
            return true;
    return false;
}

static bool is_shown(const struct file *file, const struct claim *claim) {
    char option[sizeof claim->option];
    bool is_folder = exists(file) && S_ISDIR(file->status.st_mode);
    // Lightning takes the next free number, and so keeps the runs apart for TensorBoard.
    if (is_folder && starts_with(name_of(file->path), "version_")) return true;
    // Two runs that are given a path by one option both mean it as their own.
    return naming_option(file->path, option) && strcmp(option, claim->option) && (is_folder || has_ended(claim));
}

static bool find_by_claim(struct file *file) {
    char actual[LONGEST];
    struct claim claim;
    if (!read_claim(file->path, exists(file) ? &file->status : NULL, &claim) || !is_rivals(&claim)) return false;
    if (is_shown(file, &claim)) return true;
    if (!strcmp(claim.before, NONE) || !in_layer(claim.before, file->path, actual) || !take(file, EARLIER, actual))
        file->source = HIDDEN;
    return true;
}

// Whether the folder `levels` above a path is among the frozen ones.
static bool has_frozen_parent(const char *path, int levels) {
    char parent[LONGEST];
    strcpy(parent, path);
    while (levels-- > 0) parent_of(parent, parent);
    return to_frozen_copy(parent, parent) && S_ISDIR(mode_of(parent));
}

// A search for plug-ins would find such a module, and a new package would be imported in place of
// the frozen module of its name.
static bool is_new_module(const char *path) {
    char mark[LONGEST];
    return ends_with(path, ".py") &&
           (has_frozen_parent(path, 1) || (ends_with(path, "/__init__.py") && has_frozen_parent(path, 2))) &&
           join(mark, view.unfrozen, inside(path, view.project)) && !mode_of(mark) && !is_data(path, false);
}

static bool find_edited(struct file *file) {
    for (int index = 0; view.edited[index]; index++)
        if (!strcmp(view.edited[index], file->path)) return take(file, FROZEN, view.edited_copies[index]);
    return false;
}

static void find_frozen(struct file *file) {
    char copy[LONGEST];
    if (to_frozen_copy(file->path, copy) && !take(file, FROZEN, copy) && exists(file) && is_new_module(file->path))
        file->source = GONE;
}

void look_up(struct file *file, int first_layer) {
    // Where the run has a folder, a rival may have put a link in place.
    bool is_reached = !file->is_diverted || is_plain_folder(parent_of(file->path, file->actual));
    strcpy(file->actual, file->path);
    file->status.st_mode = 0;
    file->source = is_reached && status_of(file->path, &file->status) ? IN_PLACE : MISSING;
    file->error = exists(file) || !is_reached || errno == ENOTDIR ? ENOENT : errno;
    file->is_shared = is_shared(file->path) || ends_with(file->path, "/__pycache__");
    bool is_found = !file->is_shared && (find_in_layers(file, first_layer) || find_by_claim(file));
    if (!is_found && !find_edited(file) && !file->is_shared) find_frozen(file);
    file->is_diverted |= strcmp(file->actual, file->path) != 0;
}

// Python trusts bytecode if its source has the same size and second of change, which two versions
// of a file may have. So the frozen copies keep bytecode of their own, and a file that has secrets, is
// edited or was written by a run gets none. To read bytecode is to read its source.
static enum search find_bytecode(struct file *file, const char *name) {
    char path[LONGEST];
    if (!join(path, file->path, name)) return NOT_IN_VIEW;
    char *folder = strrchr(file->path, '/');
    strcpy(mempcpy(folder, name, strcspn(name, ".")), ".py");
    look_up(file, 0);
    enum source source = file->source;
    bool is_for_one_run = source == FROZEN && !(view.copies && inside(file->actual, view.copies));
    if (source > FROZEN || source == GONE || source == HIDDEN || is_for_one_run) return errno = ENOENT, FAILED;
    record_read(READ, file);
    strcpy(file->path, path);
    if (source != FROZEN || !to_frozen_copy(path, file->actual)) strcpy(file->actual, path);
    file->source = status_of(file->actual, &file->status) ? IN_PLACE : MISSING;
    if (source == FROZEN && !exists(file)) make_parents(file->actual);
    file->is_shared = file->is_diverted = file->is_unrecorded = true;
    return SEARCHED;
}

// With PYTHONPYCACHEPREFIX the project's bytecode lies in another tree, which all versions would share.
static bool is_bytecode_elsewhere(const char *path) {
    const char *tag = strstr(name_of(path), ".cpython-"), *project = tag ? strstr(path + 1, view.project) : NULL;
    return project && inside(project, view.project) && strstr(tag, ".pyc") && !strstr(project, BYTECODE) &&
           !is_installed(project);
}

static bool start_from(int folder, struct file *file) {
    char *path = file->path;
    if (folder != AT_FDCWD || KERNEL(getcwd, path, LONGEST) < 0) {
        if (folder == AT_FDCWD ? !read_link("/proc/self/cwd", path) : !path_of_descriptor(folder, path)) return false;
        // A checkout of another branch may delete the folder that a run is in, and make it anew.
        if (ends_with(path, " (deleted)") && !mode_of(path)) {
            *strrchr(path, ' ') = '\0';
            file->is_diverted = true;
        }
    }
    // A run that has been sent to another's layer means the files there.
    if (is_in_sight(path) && to_known_path(path)) file->is_diverted = true;
    if (strcmp(path, "/") == 0) *path = '\0';
    return *path == '/' || !*path;
}

// The view has nothing to say of the rest of such a path, and the links in /proc are no paths.
static enum search leave(struct file *file, const char *rest) {
    if (!file->is_diverted || !join(file->actual, file->path, rest)) return NOT_IN_VIEW;
    file->is_shared = file->is_unrecorded = true;
    file->source = IN_PLACE;
    return SEARCHED;
}

static enum search walk(char *pending, enum last_link last, struct file *file) {
    char *full = file->path;
    bool is_known = false;
    int links = 0;
    for (char *name = pending; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        char *end = full + strlen(full), *rest = name + length;
        bool is_last = !rest[strspn(rest, "/")];
        file->has_last_slash = *rest;
        if (length <= 2 && strncmp(name, "..", length) == 0) {
            if (length == 2) parent_of(full, full);
            is_known = file->is_in_hidden_folder = false;
            name = rest;
            continue;
        }
        if (end + length + sizeof ".py" + 1 >= full + LONGEST) return NOT_IN_VIEW;
        *end = '/';
        *(char *)mempcpy(end + 1, name, length) = '\0';
        name = rest;
        // The folders above the project are known to be no links.
        is_known = !inside(view.project, full);
        if (!is_known) continue;
        if (is_installed(full) && !strstr(rest, "..") &&
            (starts_with(full, "/proc") || starts_with(full, "/dev") || is_last))
            return leave(file, rest);
        if (!is_last && ends_with(full, "/__pycache__") && !strchr(rest + 1, '/') && !is_shared(full))
            return find_bytecode(file, rest);

        look_up(file, 0);
        if (exists(file) && S_ISLNK(file->status.st_mode) &&
            (!is_last || last == FOLLOW_LINK || (*rest && last != KEEP_ALWAYS))) {
            if (++links > MOST_LINKS) return errno = ELOOP, FAILED;
            if (!read_link(file->actual, file->actual) || !join(pending, file->actual, rest)) return NOT_IN_VIEW;
            if (file->source < INHERITED && is_worth_recording(full)) record(FOLLOWED, full, file->actual, 0);
            *(*pending == '/' ? full : end) = '\0';
            name = pending;
            is_known = false;
        } else if (!is_last) {
            // What is no run's can lie in a folder that a rival has made.
            file->is_in_hidden_folder =
                file->source == HIDDEN && S_ISDIR(file->status.st_mode) && !starts_with(rest, "/.");
            if (!exists(file) && !file->is_in_hidden_folder) return errno = file->error, FAILED;
            if (!S_ISDIR(file->status.st_mode)) return errno = ENOTDIR, FAILED;
        }
    }
    if (!is_known) look_up(file, 0);
    return SEARCHED;
}

enum search search(int folder, const char *path, enum last_link last, struct file *file) {
    char pending[LONGEST];
    memset(file, 0, offsetof(struct file, actual));
    if (!view.project || !path || !*path) return NOT_IN_VIEW;
    if (is_bytecode_elsewhere(path)) return errno = ENOENT, FAILED;
    if (is_installed(path)) return NOT_IN_VIEW;
    int earlier_error = errno;
    bool is_started = join(pending, "", path) && (*path == '/' || start_from(folder, file));
    enum search result = is_started ? walk(pending, last, file) : NOT_IN_VIEW;
    // Once the store has been moved or deleted, nothing tells a rival's files from the user's.
    if (result == SEARCHED && !mode_of(view.store)) return errno = ESTALE, FAILED;
    if (result == SEARCHED && file->source == HIDDEN && !S_ISDIR(file->status.st_mode))
        record(MISSED, file->path, "", 0);
    if (result == SEARCHED && file->has_last_slash && exists(file) && !file->is_shared &&
        !S_ISDIR(file->status.st_mode))
        return errno = ENOTDIR, FAILED;
    if (result != FAILED) errno = earlier_error;
    return result;
}

const char *for_kernel(struct file *file, const char *path) {
    if (!file->is_diverted) return path;
    if (!*file->actual || (S_ISDIR(file->status.st_mode) && exists(file))) join(file->actual, file->actual, "/");
    return file->actual;
}

const char *find(int folder, const char *path, enum last_link last, struct file *file) {
    if (is_bulk(folder, path, false)) return file->source = MISSING, path;
    switch (search(folder, path, last, file)) {
    case NOT_IN_VIEW: return file->source = MISSING, path;
    case FAILED: return NULL;
    default: count_towards_bulk(folder, path, false, file);
    }
    return exists(file) || file->is_shared ? for_kernel(file, path) : (errno = file->error, NULL);
}
