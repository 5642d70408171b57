#include "runner/workspace/walk.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree_walk.h"

/* Each folder is opened by its whole path. */
#define DEEPEST_FOLDER 256

typedef struct {
    WalkVisitor *visit;
    void *context;
} Walk;

static bool look_at(int folder, const char *name, struct stat *status, Error *error)
{
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(error, "cannot look at %s", name);
    mode_t needed = S_ISDIR(status->st_mode) ? 0500 : 0400;
    if ((S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)) &&
        (status->st_mode & needed) != needed &&
        (fchmodat(folder, name, (status->st_mode & 0777) | needed, 0) < 0 ||
         fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0))
        return error_errno(error, "cannot make %s readable", name);
    return true;
}

/* A folder is marked if the visitor wants to see its content. */
static bool walk_folder(void *context, FolderVisit *folder, Error *error)
{
    const Walk *walk = context;
    if (!visit_open(folder, error))
        return false;
    struct stat *statuses = arena_alloc(&folder->arena, folder->names.count * sizeof *statuses);
    for (size_t i = 0; i < folder->names.count; i++) {
        if (!look_at(folder->fd, folder->names.items[i], &statuses[i], error))
            return false;
    }
    bool shown = folder->depth == 0 ? walk->visit != NULL : folder->marked;
    VISIT_ALONE(folder);
    for (size_t i = 0; i < folder->names.count; i++) {
        WalkEntry entry = {
            .folder = folder->fd, .name = folder->names.items[i], .status = statuses[i]};
        bool is_folder = S_ISDIR(entry.status.st_mode);
        entry.too_deep = is_folder && folder->depth + 1 == DEEPEST_FOLDER;
        entry.path = shown ? path_join(&folder->arena, folder->path, entry.name) : NULL;
        bool wanted = shown && walk->visit(walk->context, &entry);
        if (is_folder && !entry.too_deep)
            visit_enter(folder, entry.name, wanted);
    }
    return true;
}

static bool walk_from(const char *top, Walk *walk, Error *error)
{
    struct stat status;
    if (!look_at(AT_FDCWD, top, &status, error))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    AUTO_FD int fd = open(top, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 ? tree_walk(fd, walk_folder, walk, error)
                   : error_errno(error, "cannot open %s", top);
}

bool walk_tree(const char *top, WalkVisitor *visit, void *context, Error *error)
{
    return walk_from(top, &(Walk){visit, context}, error) ||
           error_wrap(error, "cannot go through %s", top);
}
