#include "runner/workspace/meanwhile.h"

#include <errno.h>
#include <fcntl.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree_walk.h"
#include "runner/workspace/platform.h"

/* Each folder is opened by its whole path. */
#define DEEPEST_FOLDER 256

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

typedef struct {
    Arena *arena;
    struct timespec moment;
    StringList changed;
    const char *walked; /* the path of the folder that is being walked */
} Search;

static bool is_later(const Search *search, const struct stat *status)
{
    struct timespec time = status_changed(status);
    return time.tv_sec != search->moment.tv_sec ? time.tv_sec > search->moment.tv_sec
                                                : time.tv_nsec > search->moment.tv_nsec;
}

static void note(Search *search, const char *path)
{
    list_add(search->arena, &search->changed, arena_copy(search->arena, path));
}

/* What the caller may not read is in no baseline. Any other failure could hide a change. */
static void note_unsearched(Search *search, const char *folder, int cause)
{
    if (cause != EACCES)
        note(search, folder);
}

static bool look_into(void *context, FolderVisit *visit, Error *error)
{
    Search *search = context;
    const char *folder = path_join(&visit->arena, search->walked, visit->path);
    if (!visit_open(visit, error)) {
        VISIT_ALONE(visit);
        note_unsearched(search, folder, error->code);
        return true;
    }
    list_each (name, &visit->names) {
        struct stat status;
        if (fstatat(visit->fd, *name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && visit->depth + 1 < DEEPEST_FOLDER)
            visit_enter(visit, *name, false);
        if (is_later(search, &status)) {
            VISIT_ALONE(visit);
            note(search, path_join(&visit->arena, folder, *name));
        }
    }
    return true;
}

/* Returns whether the entry exists. */
static bool look_at(Search *search, int folder, const char *path)
{
    struct stat status;
    if (fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (is_later(search, &status))
        note(search, path);
    if (!S_ISDIR(status.st_mode))
        return true;
    AUTO_FD int inner = openat(folder, path_name(path), FOLDER_FLAGS);
    if (inner < 0)
        note_unsearched(search, path, errno);
    Error never;
    search->walked = path;
    return inner < 0 || tree_walk(inner, look_into, search, &never);
}

static void look_for(Search *search, int top, const char *path)
{
    AUTO_ARENA Arena scratch = {0};
    StringList names = strings_split(&scratch, path, "/");
    AUTO_FD int folder = openat(top, ".", FOLDER_FLAGS);
    size_t entered = 0;
    for (int inner; entered + 1 < names.count &&
                    (inner = openat(folder, names.items[entered], FOLDER_FLAGS)) >= 0;
         entered++) {
        fd_close(&folder);
        folder = inner;
    }
    struct stat status;
    if ((entered + 1 < names.count || !look_at(search, folder, path)) &&
        (fstat(folder, &status) != 0 || is_later(search, &status)))
        note(search, path);
}

StringList changed_since(Arena *arena, const char *checkout, const StringList *paths,
                         struct timespec moment)
{
    Search search = {arena, moment, .changed = {0}};
    AUTO_FD int top = open(checkout, FOLDER_FLAGS);
    list_each (path, paths)
        look_for(&search, top, *path);
    strings_sort_unique(&search.changed);
    return search.changed;
}
