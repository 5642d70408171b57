#include "runner/patch/collect/entry.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/patch/format/diff.h"

bool entry_list(Arena *arena, Folder *folder, Error *error)
{
    if (folder->fd < 0 || folder->listed)
        return true;
    folder->listed = folder_list(arena, folder->fd, ".", &folder->names, error);
    strings_sort_unique(&folder->names);
    return folder->listed;
}

/* Listing a folder costs by its size, so it is done only if another spelling may have answered. */
static bool may_be_other_spelling(Arena *arena, int folder, const char *name)
{
    char *flipped = arena_copy(arena, name);
    for (unsigned char *byte = (unsigned char *)flipped; *byte; byte++) {
        if (*byte >= 0x80)
            return true;
        *byte = (unsigned char)(islower(*byte) ? toupper(*byte) : tolower(*byte));
    }
    return !text_equal(flipped, name) && file_exists(folder, flipped);
}

bool entry_look_up(Arena *arena, Folder *folder, const char *name, struct stat *status)
{
    *status = (struct stat){0};
    if (folder->fd < 0 || (folder->listed && !sorted_contains(&folder->names, name)))
        return true;
    if (fstatat(folder->fd, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (folder->listed || !may_be_other_spelling(arena, folder->fd, name))
        return true;
    Error error;
    return entry_list(arena, folder, &error) && entry_look_up(arena, folder, name, status);
}

struct stat entry_status(int tree, const char *path)
{
    const char *name = path_name(path);
    AUTO_BUFFER Buffer parent = {0};
    buffer_add(&parent, path, (size_t)(name - path));
    AUTO_FD int folder = file_open_beneath(tree, parent.data, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    return folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0
               ? status
               : (struct stat){0};
}

unsigned entry_git_mode(mode_t mode)
{
    if (S_ISLNK(mode))
        return GIT_MODE_LINK;
    return mode & S_IXUSR ? GIT_MODE_PROGRAM : GIT_MODE_FILE;
}

static bool same_bytes(int one_folder, int other_folder, const char *name)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_FD int one = openat(one_folder, name, flags);
    AUTO_FD int other = openat(other_folder, name, flags);
    for (;;) {
        char left[1 << 16], right[sizeof left];
        ssize_t size = fd_read(one, left, sizeof left);
        if (size < 0 || fd_read(other, right, sizeof right) != size ||
            memcmp(left, right, (size_t)size) != 0)
            return false;
        if (size == 0)
            return true;
    }
}

static bool same_target(int one_folder, int other_folder, const char *name)
{
    AUTO_ARENA Arena arena = {0};
    const char *target = file_read_link(&arena, one_folder, name);
    return target && text_equal(target, file_read_link(&arena, other_folder, name));
}

bool entry_is_same(int one_folder, const struct stat *one, int other_folder,
                   const struct stat *other, const char *name)
{
    if ((one->st_mode & S_IFMT) != (other->st_mode & S_IFMT))
        return false;
    if (S_ISLNK(one->st_mode))
        return same_target(one_folder, other_folder, name);
    if (!S_ISREG(one->st_mode))
        return true;
    if (one->st_size != other->st_size || ((one->st_mode ^ other->st_mode) & S_IXUSR))
        return false;
    /* No patch could carry the difference, and reading might never end. */
    if ((uint64_t)one->st_size > DIFF_MAX_FILE_SIZE)
        return one->st_mtime == other->st_mtime;
    return same_bytes(one_folder, other_folder, name);
}

bool entry_read(int tree, const char *path, mode_t mode, Buffer *content, Error *error)
{
    if (S_ISLNK(mode)) {
        AUTO_ARENA Arena arena = {0};
        const char *target = file_read_link(&arena, tree, path);
        if (target)
            buffer_add_text(content, target);
        return target || error_errno(error, "cannot read the link %s", path);
    }
    AUTO_FD int fd = file_open_beneath(tree, path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return error_errno(error, "cannot read %s", path);
    return fd_read_all(fd, DIFF_MAX_FILE_SIZE, content, error) || error_wrap(error, "%s", path);
}
