#include "runner/workspace/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree_walk.h"
#include "runner/files/tree_survey.h"
#include "runner/workspace/platform.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* No path that git takes has more parts. */
#define DEEPEST_FOLDER 2048

/* One entry and the place for its copy. */
typedef struct {
    int from_folder, to_folder;
    const char *from_name, *to_name;
    const char *path; /* relative to the top */
} Pair;

typedef struct {
    TreeCopy *copy;
    int to;
    bool as_root;
    atomic_bool privileged;
} Copying;

bool copy_attributes(int folder, const char *name, const struct stat *status, Error *error)
{
    mode_t mode = (status->st_mode & 0777) | (S_ISDIR(status->st_mode) ? 0700 : 0);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status_modified(status)};
    return (fchmodat(folder, name, mode, 0) == 0 && utimensat(folder, name, times, 0) == 0) ||
           error_errno(error, "cannot set the mode and time of %s", name);
}

static bool copy_regular(const Pair *pair, Error *error)
{
    struct stat status;
    AUTO_FD int from = openat(pair->from_folder, pair->from_name,
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (from < 0 || fstat(from, &status) < 0 ||
        !file_clone(from, &status, pair->to_folder, pair->to_name))
        return error_errno(error, "cannot copy %s", pair->path);
    return true;
}

bool copy_file(const char *from, int folder, const char *name, Error *error)
{
    return copy_regular(&(Pair){AT_FDCWD, folder, from, name, from}, error);
}

static bool copy_link(const Pair *pair, Error *error)
{
    AUTO_ARENA Arena arena = {0};
    const char *target = file_read_link(&arena, pair->from_folder, pair->from_name);
    return (target && symlinkat(target, pair->to_folder, pair->to_name) == 0) ||
           error_errno(error, "cannot copy %s", pair->path);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_skipped(const TreeCopy *copy, const char *path)
{
    return copy->skipped.count && bsearch((const void *)&path, (const void *)copy->skipped.items,
                                          copy->skipped.count, sizeof path, compare_texts);
}

/* Another process may remove files while we copy, as git's background maintenance does. */
static bool can_go_on(TreeCopy *copy, FolderVisit *visit, const char *path, const Error *error)
{
    VISIT_ALONE(visit);
    if (error->code == EACCES)
        list_add(copy->arena, &copy->unreadable, arena_copy(copy->arena, path));
    return error->code == EACCES || error->code == ENOENT;
}

/* One that cannot be read is not made. */
static bool make_folder(const Pair *pair, Error *error)
{
    AUTO_FD int from = openat(pair->from_folder, pair->from_name, FOLDER_FLAGS);
    return (from >= 0 && mkdirat(pair->to_folder, pair->to_name, 0700) == 0) ||
           error_errno(error, "cannot copy the folder %s", pair->from_name);
}

/* A folder is left empty. */
static bool copy_entry(Copying *copying, const Pair *pair, bool *is_folder, Error *error)
{
    struct stat status;
    if (fstatat(pair->from_folder, pair->from_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(error, "cannot copy %s", pair->from_name);
    if (copying->as_root && !S_ISLNK(status.st_mode) && !is_readable_unprivileged(&status))
        copying->privileged = true;
    *is_folder = S_ISDIR(status.st_mode);
    if (*is_folder)
        return make_folder(pair, error);
    if (S_ISREG(status.st_mode))
        return copy_regular(pair, error);
    if (S_ISLNK(status.st_mode))
        return copy_link(pair, error);
    return !S_ISFIFO(status.st_mode) ||
           mkfifoat(pair->to_folder, pair->to_name, status.st_mode & 0777) == 0 ||
           error_errno(error, "cannot copy %s", pair->path);
}

/* What is later put into its folders does not move this one's time. */
static bool fill_folder(void *context, FolderVisit *visit, Error *error)
{
    Copying *copying = context;
    if (visit->depth > DEEPEST_FOLDER)
        return error_set(error, "folders are nested more than %d deep", DEEPEST_FOLDER);
    if (!visit_open(visit, error))
        return visit->depth > 0 && can_go_on(copying->copy, visit, visit->path, error);
    struct stat status;
    AUTO_FD int to = file_open_beneath(copying->to, visit->path, FOLDER_FLAGS, 0);
    if (to < 0 || fstat(visit->fd, &status) < 0)
        return error_errno(error, "cannot copy the folder %s", path_name(visit->path));
    list_each (name, &visit->names) {
        Pair pair = {visit->fd, to, *name, *name, path_join(&visit->arena, visit->path, *name)};
        bool is_folder = false;
        if (is_skipped(copying->copy, pair.path))
            continue;
        if (!copy_entry(copying, &pair, &is_folder, error)) {
            if (!can_go_on(copying->copy, visit, pair.path, error))
                return false;
        } else if (is_folder) {
            visit_enter(visit, *name, false);
        }
    }
    return copy_attributes(to, ".", &status, error);
}

static bool fill_tree(Copying *copying, const char *from, const char *to, Error *error)
{
    AUTO_FD int original = open(from, FOLDER_FLAGS);
    AUTO_FD int top = copying->to = original < 0 ? -1 : open(to, FOLDER_FLAGS);
    return top >= 0 ? tree_walk(original, fill_folder, copying, error)
                    : error_errno(error, "cannot copy the folder %s", from);
}

bool copy_tree(const char *from, const char *to, TreeCopy *copy, Error *error)
{
    Copying copying = {.copy = copy, .as_root = geteuid() == 0};
    bool is_folder = false;
    if (copy_entry(&copying, &(Pair){AT_FDCWD, AT_FDCWD, from, to, ""}, &is_folder, error) &&
        (!is_folder || fill_tree(&copying, from, to, error))) {
        copy->privileged = copying.privileged;
        strings_sort_unique(&copy->unreadable);
        return true;
    }
    error_wrap(error, "cannot copy %s to %s", from, to);
    if (error->code == ENOSPC || error->code == EDQUOT)
        error_fix(error, "free some space there, or name another disk with --state-dir");
    return false;
}
