#include "runner/session/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/random.h"

#define ID_DIGITS 12
#define ATTEMPTS 5
#define LOCK_RETRY_MS 10

struct RunFolder {
    Arena *arena;
    const char *path;
    int lock;
};

/* -1 if it cannot be locked, or was removed before the lock was had. */
static int lock_folder(const char *path, int how)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    while (flock(fd, how) < 0) {
        if (errno != EINTR)
            return -1;
    }
    return file_exists(AT_FDCWD, path) ? fd_take(&fd) : -1;
}

static RunFolder *take(Arena *arena, const char *path, int how)
{
    int lock = lock_folder(path, how);
    if (lock < 0)
        return NULL;
    RunFolder *folder = arena_alloc(arena, sizeof *folder);
    *folder = (RunFolder){arena, path, lock};
    return folder;
}

/* Whoever can write there could swap a run's folder for one of their own. */
static bool check_private(const char *runs, Error *error)
{
    struct stat status;
    if (lstat(runs, &status) < 0)
        return error_errno(error, "cannot use %s", runs);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, "%s is not a folder that only this user can write", runs);
    return true;
}

static RunFolder *create_in(Arena *arena, const char *runs, Error *error)
{
    /* `gc` may remove a new folder before it is locked. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const char *id = random_hex(arena, ID_DIGITS, error);
        if (!id)
            return NULL;
        const char *path = path_join(arena, runs, id);
        RunFolder *folder = mkdir(path, S_IRWXU) == 0 ? take(arena, path, LOCK_EX) : NULL;
        if (!folder)
            continue;
        /* A job with one mapped user could not copy a file whose ACL names another. */
        platform_drop_default_acl(path);
        return folder;
    }
    error_errno(error, "cannot make a folder in %s", runs);
    return NULL;
}

RunFolder *run_folder_create(Arena *arena, const char *state_folder, Error *error)
{
    const char *runs = path_join(arena, state_folder, "runs");
    bool usable = folder_make(AT_FDCWD, runs, S_IRWXU, error) && check_private(runs, error);
    RunFolder *folder = usable ? create_in(arena, runs, error) : NULL;
    if (!folder)
        error_fix(error, "name a folder of your own, on a disk with room, with --state-dir");
    return folder;
}

bool run_folder_list(Arena *arena, const char *state_folder, StringList *paths, Error *error)
{
    const char *runs = path_join(arena, state_folder, "runs");
    StringList names = {0};
    if (!file_exists(AT_FDCWD, runs))
        return true;
    if (!check_private(runs, error) || !folder_list(arena, AT_FDCWD, runs, &names, error))
        return false;
    strings_sort_unique(&names);
    list_each (name, &names)
        list_add(arena, paths, path_join(arena, runs, *name));
    return true;
}

/* flock() can wait only for ever. */
RunFolder *run_folder_claim(Arena *arena, const char *path, int64_t deadline)
{
    for (;;) {
        RunFolder *folder = take(arena, path, LOCK_EX | LOCK_NB);
        if (folder || errno != EWOULDBLOCK || clock_left(deadline) == 0)
            return folder;
        (void)poll(NULL, 0, LOCK_RETRY_MS);
    }
}

bool run_folder_is_live(const char *path)
{
    AUTO_FD int lock = lock_folder(path, LOCK_SH | LOCK_NB);
    return lock < 0 && errno == EWOULDBLOCK;
}

void run_folder_await_end(const char *path)
{
    int lock = lock_folder(path, LOCK_SH);
    fd_close(&lock);
}

const char *run_folder_id(const RunFolder *folder)
{
    return path_name(folder->path);
}

const char *run_folder_path(const RunFolder *folder)
{
    return folder->path;
}

const char *run_folder_part(RunFolder *folder, const char *name)
{
    return path_join(folder->arena, folder->path, name);
}

const char *run_folder_for_untouched_work(RunFolder *folder)
{
    const char *state = path_parent(folder->arena, path_parent(folder->arena, folder->path));
    return arena_format(folder->arena, "%s/" STATE_UNTOUCHED "/%s", state, run_folder_id(folder));
}

const char *run_folder_for_tmp_files(RunFolder *folder)
{
    return path_normalize(folder->arena, folder->path, "../../" STATE_FROM_TMP);
}

const char *run_folder_make_part(RunFolder *folder, const char *name, Error *error)
{
    const char *path = run_folder_part(folder, name);
    if (mkdir(path, S_IRWXU) == 0)
        return path;
    error_errno(error, "cannot make the folder %s", path);
    return NULL;
}

void run_folder_keep(RunFolder *folder)
{
    fd_close(&folder->lock);
}

bool run_folder_remove(RunFolder *folder, Error *error)
{
    bool removed = tree_remove(AT_FDCWD, folder->path, error);
    fd_close(&folder->lock);
    return removed;
}
