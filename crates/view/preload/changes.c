// Opening files, making folders, and deleting both.

#include "view.h"

// A larger file that is opened for changes, as NumPy's `memmap` does unasked, is a data set.
#define MOST_COPIED (256L << 20)

// safetensors writes `.tmpXXXXXX`, renames it by a call straight to the kernel, and then closes it.
static struct {
    int descriptor;
    char path[LONGEST];
} drafts[8];

bool is_private(const struct file *file, bool is_folder) {
    mode_t mode = exists(file) ? file->status.st_mode : S_IFREG;
    if (file->is_shared || !(S_ISREG(mode) || S_ISLNK(mode) || S_ISDIR(mode))) return false;
    return (file->source != IN_PLACE && file->source != MISSING) || !is_data(file->path, is_folder);
}

bool may_change_folder(const struct file *file) {
    char parent[LONGEST];
    return KERNEL(faccessat, AT_FDCWD, strcat(parent_of(file->path, parent), "/"), W_OK) == 0 ||
           (errno != EACCES && errno != EROFS);
}

const char *place_for(struct file *file, char *own) {
    struct stat status;
    if (file->is_in_hidden_folder && !exists(file)) return errno = ENOENT, NULL;
    if (file->error != ENOENT) return errno = file->error, NULL;
    if (!may_change_folder(file) || !prepare_in_layer(*view.layers, file->path, own)) return NULL;
    if (file->source == GONE && status_in_layer(own, &status) == DELETED) KERNEL(unlinkat, AT_FDCWD, own, 0);
    return own;
}

bool make_own(const struct file *file, char *own) {
    if (!prepare_in_layer(*view.layers, file->path, own)) return false;
    return file->source == OWN || copy_file(file->actual, own) || errno == EEXIST;
}

static void watch_draft(int descriptor, const char *path) {
    if (!starts_with(name_of(path), ".tmp")) return;
    for (size_t index = 0; index < COUNT(drafts); index++) {
        // 0 marks a free place, and is never a draft.
        if (__sync_bool_compare_and_swap(&drafts[index].descriptor, 0, descriptor)) {
            strcpy(drafts[index].path, path);
            return protect_siblings(path);
        }
    }
}

// If a draft has another name in place by now, it gets that name in the run's layer too.
static void follow_draft(int descriptor, const char *path) {
    char draft[LONGEST], own[LONGEST], entries[2048];
    struct stat status, other;
    struct file file = {0};
    if (mode_of(path) || !in_layer(*view.layers, path, draft) || !mode_of(draft) ||
        KERNEL(fstat, descriptor, &status) != 0)
        return;
    long folder = KERNEL(openat, AT_FDCWD, parent_of(path, own), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long size; folder >= 0 && !*file.path && (size = KERNEL(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            if (KERNEL(newfstatat, folder, name, &other, 0) == 0 && other.st_ino == status.st_ino)
                join(file.path, strcat(parent_of(path, own), "/"), name);
        }
    }
    if (folder >= 0) KERNEL(close, folder);
    if (!*file.path) return;
    if (!in_layer(*view.layers, file.path, own) || KERNEL(renameat, AT_FDCWD, draft, AT_FDCWD, own) != 0) return;
    if (S_ISLNK(mode_of(file.path))) KERNEL(unlinkat, AT_FDCWD, file.path, 0);
    publish(file.path, own, false);
    note_renamed(own);
}

int close_file(int descriptor) {
    for (size_t index = 0; index < COUNT(drafts); index++) {
        if (descriptor > 0 && drafts[index].descriptor == descriptor) {
            follow_draft(descriptor, drafts[index].path);
            drafts[index].descriptor = 0;
        }
    }
    return KERNEL(close, descriptor);
}

static int open_own(struct file *file, int flags, mode_t mode) {
    char own[LONGEST];
    bool is_appended = flags & O_APPEND && !(flags & O_TRUNC);
    if (!exists(file)) {
        if (!place_for(file, own)) return -1;
    } else if (file->source != OWN && KERNEL(faccessat, AT_FDCWD, file->actual, W_OK) != 0) {
        return -1;
    } else if (file->source != OWN && flags & O_TRUNC) {
        if (!prepare_in_layer(*view.layers, file->path, own)) return -1;
        flags |= O_CREAT;
        mode = file->status.st_mode & 07777;
    } else {
        record_read(is_appended ? EXTENDED : READ, file);
        if (!make_own(file, own)) return -1;
    }
    int descriptor = KERNEL(openat, AT_FDCWD, own, flags, mode);
    if (descriptor < 0) return -1;
    struct stat status;
    if (is_appended && KERNEL(fstat, descriptor, &status) == 0) {
        char identity[24];
        snprintf(identity, sizeof identity, "%lu", status.st_ino);
        record(ADDED, file->path, identity,
               file->source == OWN ? status.st_size
               : exists(file)      ? file->status.st_size
                                   : 0);
    }
    publish(file->path, own, is_appended);
    if (flags & O_EXCL) watch_draft(descriptor, file->path);
    return descriptor;
}

static int open_searched(int folder, const char *path, int flags, mode_t mode, struct file *file) {
    bool is_file = exists(file) && S_ISREG(file->status.st_mode);
    bool is_changed = is_file && ((flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC) && !(flags & O_PATH);
    bool is_made = !exists(file) && flags & O_CREAT && !(flags & O_PATH);
    if (!file->is_shared) {
        if (flags & O_CREAT && file->has_last_slash) return fail(EISDIR);
        if (exists(file) && flags & O_CREAT && flags & O_EXCL) return fail(EEXIST);
        if (!exists(file) && !is_made) return fail(file->error);
        if (is_file && flags & O_DIRECTORY) return fail(ENOTDIR);
    }
    bool is_data_set = is_file && file->source == IN_PLACE && file->status.st_size > MOST_COPIED &&
                       !(flags & O_TRUNC) && file->status.st_nlink == 1;
    if ((is_made || is_changed) && is_private(file, false) && !is_data_set) {
        int descriptor = open_own(file, flags, mode);
        // A script may go on after this, and read the old content for its own.
        if (descriptor < 0 && is_changed && file->source != OWN && (errno == ENOSPC || errno == EDQUOT)) give_up();
        return descriptor;
    }

    if (is_changed && flags & O_TRUNC && KERNEL(faccessat, AT_FDCWD, file->path, W_OK) == 0 && keep_data(file)) {
        KERNEL(unlinkat, AT_FDCWD, file->path, 0);
        flags |= O_CREAT;
        mode = file->status.st_mode & 07777;
    }
    if (is_made && file->is_diverted) make_parents(file->actual);
    if (is_made || (is_changed && flags & (O_TRUNC | O_APPEND))) {
        record_written(file);
    } else if (!(flags & O_PATH)) {
        count_towards_bulk(folder, path, true, file);
        record_read(is_changed ? UPDATED : READ, file);
    }
    return KERNEL(openat, folder, for_kernel(file, path), flags, mode);
}

// A rival may put its file in place between the search and the opening.
static bool is_another(int descriptor, const struct file *file) {
    struct stat status, now;
    if (descriptor < 0) return errno == ENOENT && file->source == IN_PLACE && !file->is_shared;
    return file->source == IN_PLACE && !file->is_shared && S_ISREG(file->status.st_mode) &&
           KERNEL(fstat, descriptor, &status) == 0 && status.st_ino != file->status.st_ino &&
           status_of(file->path, &now) && now.st_ino != file->status.st_ino;
}

static __attribute__((noinline)) int open_in_view(int folder, const char *path, int flags, mode_t mode) {
    struct file file;
    bool keeps_link = flags & O_NOFOLLOW || (flags & O_CREAT && flags & O_EXCL);
    bool is_read = (flags & O_ACCMODE) == O_RDONLY && !(flags & (O_CREAT | O_TRUNC));
    int earlier_error = errno;
    for (int tries = 0;; tries++) {
        enum search result = search(folder, path, keeps_link ? KEEP_LINK : FOLLOW_LINK, &file);
        if (result != SEARCHED) return result == FAILED ? -1 : KERNEL(openat, folder, path, flags, mode);
        int descriptor = open_searched(folder, path, flags, mode, &file);
        if (!is_read || tries > 0 || !is_another(descriptor, &file)) {
            if (descriptor >= 0) errno = earlier_error;
            return descriptor;
        }
        if (descriptor >= 0) KERNEL(close, descriptor);
    }
}

int open_file(int folder, const char *path, int flags, mode_t mode) {
    bool is_written = (flags & O_ACCMODE) != O_RDONLY;
    if (!view.project || (!is_written && !(flags & O_CREAT) && is_bulk(folder, path, true)))
        return KERNEL(openat, folder, path, flags, mode);
    int descriptor = open_in_view(folder, path, flags, mode);
    if (descriptor >= 0) note_opened(descriptor, path, is_written);
    return descriptor;
}

// What was in a folder that the run has deleted must not come back with a new one.
static bool cover_content(const char *path) {
    char entry[LONGEST];
    struct listing listing;
    if (!list_folder(path, 1, &listing)) return false;
    bool is_covered = true;
    for (size_t index = 0; index < listing.count && is_covered; index++) {
        const char *name = listing.entries[index]->d_name;
        is_covered = is_dot(name) || (join(entry, path, "/") && join(entry, entry, name) && mark_deleted(entry));
    }
    free_listing(&listing);
    return is_covered;
}

int make_folder(int folder, const char *path, mode_t mode) {
    char own[LONGEST];
    struct file file;
    enum search result = search(folder, path, KEEP_ALWAYS, &file);
    if (result == FAILED) return -1;
    if (result == NOT_IN_VIEW) return KERNEL(mkdirat, folder, path, mode);
    if (exists(&file) && !file.is_unrecorded) return fail(EEXIST);
    if (!is_private(&file, true)) {
        if (file.is_diverted) make_parents(file.actual);
        return KERNEL(mkdirat, folder, for_kernel(&file, path), mode);
    }
    if (!place_for(&file, own) || KERNEL(mkdirat, AT_FDCWD, own, mode | S_IRWXU) != 0) return -1;
    if (file.source == GONE && !cover_content(file.path)) return -1;
    publish_folder(file.path, mode);
    return 0;
}

int cover(const char *path) {
    struct file below = {.is_diverted = true};
    strcpy(below.path, path);
    look_up(&below, 1);
    return !exists(&below) || mark_deleted(path) ? 0 : -1;
}

// It holds only marks by now.
static void remove_own_folder(const char *path) {
    char own[LONGEST], entries[2048];
    if (!in_layer(*view.layers, path, own)) return;
    long folder = KERNEL(openat, AT_FDCWD, own, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    for (long size; (size = KERNEL(getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
            KERNEL(unlinkat, folder, ((struct dirent64 *)(entries + at))->d_name, 0);
    KERNEL(close, folder);
    if (KERNEL(unlinkat, AT_FDCWD, own, AT_REMOVEDIR) != 0) KERNEL(unlinkat, AT_FDCWD, own, 0);
}

static int remove_folder(const struct file *file) {
    struct listing listing;
    if (!list_folder(file->path, 0, &listing)) return -1;
    bool is_empty = true;
    for (size_t index = 0; index < listing.count; index++) is_empty &= is_dot(listing.entries[index]->d_name);
    free_listing(&listing);
    if (!is_empty) return fail(ENOTEMPTY);
    withdraw_folder(file->path);
    remove_own_folder(file->path);
    return cover(file->path);
}

int remove_entry(int folder, const char *path, int flags) {
    struct file file;
    enum search result = path && is_dot(name_of(path)) ? NOT_IN_VIEW : search(folder, path, KEEP_ALWAYS, &file);
    if (result != SEARCHED) return result == FAILED ? -1 : KERNEL(unlinkat, folder, path, flags);
    if (!exists(&file) && !file.is_shared) return fail(file.error);
    bool is_folder = S_ISDIR(file.status.st_mode);
    if (file.is_shared || (!is_folder && !is_private(&file, false))) {
        keep_data(&file);
        return KERNEL(unlinkat, folder, for_kernel(&file, path), flags);
    }
    if (is_folder != !!(flags & AT_REMOVEDIR)) return fail(is_folder ? EISDIR : ENOTDIR);
    if (!may_change_folder(&file)) return -1;
    if (is_folder) return remove_folder(&file);
    withdraw(&file);
    return file.source == OWN && KERNEL(unlinkat, AT_FDCWD, file.actual, 0) != 0 ? -1 : cover(file.path);
}
