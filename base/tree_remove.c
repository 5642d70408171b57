/* A walk on every core takes away what goes easily. The rest, and every error, is left to one
 * thread, which has one descriptor open and does not recurse, so that depth costs only memory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/tree_walk.h"

#define DEEPEST_WALKED 32

typedef struct {
    const char *name;
    dev_t device;
    ino_t inode;
    StringList left; /* entries that are still there */
} Level;

typedef struct {
    Arena arena;
    LIST(Level) levels;
    int current;
} Removal;

static bool unlink_entry(int at, const char *name)
{
    if (unlinkat(at, name, 0) == 0 || errno == ENOENT)
        return true;
    int cause = errno;
    if (unlinkat(at, name, AT_REMOVEDIR) == 0)
        return true;
    if (errno == ENOTDIR)
        errno = cause;
    return false;
}

/* True for anything but a folder with content, which sets ENOTEMPTY or EEXIST. */
static bool remove_entry(int at, const char *name)
{
    if (unlink_entry(at, name))
        return true;
    int cause = errno;
    platform_unlock(at, name);
    errno = cause;
    return (cause == EPERM || cause == EACCES) && unlink_entry(at, name);
}

static bool remove_files(void *context, FolderVisit *visit, Error *error)
{
    (void)context;
    if (!visit_open(visit, error))
        return true;
    bool emptied = true;
    list_each (name, &visit->names) {
        if (unlink_entry(visit->fd, *name))
            continue;
        emptied = false;
        if ((errno == ENOTEMPTY || errno == EEXIST) && visit->depth < DEEPEST_WALKED)
            visit_enter(visit, *name, false);
    }
    if (emptied && visit->depth > 0)
        (void)unlinkat(visit->fd, path_join(&visit->arena, "..", path_name(visit->path)),
                       AT_REMOVEDIR);
    return true;
}

static bool descend(Removal *removal, int at, const char *name, Error *error)
{
    struct stat status;
    if ((errno != ENOTEMPTY && errno != EEXIST) ||
        fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(error, "%s", name);
    if ((status.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(at, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(error, "%s", name);
    int folder = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    fd_close(&removal->current);
    removal->current = folder;
    if (folder < 0 || fstat(folder, &status) < 0)
        return error_errno(error, "%s", name);
    Level level = {.name = name, .device = status.st_dev, .inode = status.st_ino};
    if (removal->levels.count == 0 && !tree_walk(folder, remove_files, NULL, error))
        return false;
    if (!folder_list(&removal->arena, folder, ".", &level.left, error))
        return false;
    list_add(&removal->arena, &removal->levels, level);
    return true;
}

/* ".." is checked against the way down, so a folder moved meanwhile leads nowhere else. */
static bool ascend(Removal *removal, Error *error)
{
    const char *emptied = removal->levels.items[--removal->levels.count].name;
    const Level *parent = &removal->levels.items[removal->levels.count - 1];
    AUTO_FD int child = removal->current;
    removal->current = openat(child, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (removal->current < 0 || fstat(removal->current, &status) < 0)
        return error_errno(error, "%s/..", emptied);
    if (status.st_dev != parent->device || status.st_ino != parent->inode)
        return error_set(error, "%s was moved meanwhile", emptied);
    return remove_entry(removal->current, emptied) || error_errno(error, "%s", emptied);
}

static bool empty_folder(Removal *removal, Error *error)
{
    for (;;) {
        StringList *left = &removal->levels.items[removal->levels.count - 1].left;
        if (left->count > 0) {
            const char *name = left->items[--left->count];
            if (!remove_entry(removal->current, name) &&
                !descend(removal, removal->current, name, error))
                return false;
        } else if (removal->levels.count == 1) {
            return true;
        } else if (!ascend(removal, error)) {
            return false;
        }
    }
}

bool tree_remove(int at, const char *path, Error *error)
{
    if (remove_entry(at, path))
        return true;
    Removal removal = {.current = -1};
    bool removed = descend(&removal, at, path, error) && empty_folder(&removal, error) &&
                   (remove_entry(at, path) || error_errno(error, "its folder"));
    fd_close(&removal.current);
    arena_free(&removal.arena);
    return removed || error_wrap(error, "cannot remove %s", path);
}
