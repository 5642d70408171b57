#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/random.h"
#include "base/text.h"

bool file_exists(int at, const char *path)
{
    struct stat status;
    return fstatat(at, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool refuse_irregular(const char *path, const struct stat *status, Error *error)
{
    error_set(error, "cannot read %s: it is not a regular file", path);
    error->code = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return false;
}

bool file_read(int at, const char *path, size_t limit, Buffer *buffer, Error *error)
{
    /* Checked before opening too, since opening a device can act on it. */
    struct stat status;
    if (fstatat(at, path, &status, 0) < 0)
        return error_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return refuse_irregular(path, &status, error);
    AUTO_FD int fd = openat(at, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return refuse_irregular(path, &status, error);
    return fd_read_all(fd, limit, buffer, error) || error_wrap(error, "%s", path);
}

static bool write_new(int at, const char *path, int flags, const void *bytes, size_t size,
                      mode_t mode, Error *error)
{
    AUTO_FD int fd = openat(at, path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, mode);
    return fd >= 0 && fd_write_all(fd, bytes, size, error) && close(fd_take(&fd)) == 0;
}

bool file_write(int at, const char *path, const void *bytes, size_t size, mode_t mode, Error *error)
{
    return write_new(at, path, O_TRUNC, bytes, size, mode, error) ||
           error_errno(error, "cannot write %s", path);
}

bool file_replace(int folder, const char *name, const void *bytes, size_t size, mode_t mode,
                  Error *error)
{
    AUTO_ARENA Arena arena = {0};
    const char *suffix = random_hex(&arena, 12, error);
    if (!suffix)
        return false;
    const char *draft = arena_format(&arena, "%s.%s.part", name, suffix);
    if (write_new(folder, draft, O_EXCL, bytes, size, mode, error) &&
        renameat(folder, draft, folder, name) == 0)
        return true;
    error_errno(error, "cannot write %s", name);
    unlinkat(folder, draft, 0);
    return false;
}

int file_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    /* Going part by part to each folder of a deep tree would take quadratic time. */
    if (*path && !strstr(path, "..")) {
        int fd = platform_open_beneath(folder, path, flags, mode);
        if (fd >= 0 || errno == ENOENT)
            return fd;
    }
    AUTO_ARENA Arena arena = {0};
    StringList parts = strings_split(&arena, path, "/");
    if (*path == '/' || strings_contain(&parts, "..")) {
        errno = EXDEV;
        return -1;
    }
    if (parts.count == 0)
        strings_add(&arena, &parts, ".");
    AUTO_FD int opened = -1;
    for (size_t i = 0; i < parts.count; i++) {
        AUTO_FD int parent = opened;
        int how = i + 1 < parts.count ? O_RDONLY | O_DIRECTORY : flags;
        opened = openat(i ? parent : folder, parts.items[i], how | O_NOFOLLOW | O_CLOEXEC, mode);
        if (opened < 0)
            return -1;
    }
    return fd_take(&opened);
}

char *file_read_link(Arena *arena, int at, const char *path)
{
    for (size_t size = 256;; size *= 4) {
        AUTO_FREE char *target = memory_alloc(size);
        ssize_t length = readlinkat(at, path, target, size);
        if (length < 0)
            return NULL;
        if ((size_t)length < size)
            return arena_copy_bytes(arena, target, (size_t)length);
    }
}

static bool make_one_folder(int at, const char *path, mode_t mode)
{
    if (mkdirat(at, path, mode) == 0)
        return true;
    int cause = errno;
    struct stat status;
    if (cause != ENOENT && fstatat(at, path, &status, 0) == 0 && S_ISDIR(status.st_mode))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return false;
}

bool folder_make(int at, const char *path, mode_t mode, Error *error)
{
    if (make_one_folder(at, path, mode))
        return true;
    if (errno != ENOENT || !*path)
        return error_errno(error, "cannot make the folder %s", path);
    AUTO_ARENA Arena arena = {0};
    char *partial = arena_copy(&arena, path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!make_one_folder(at, partial, mode))
            return error_errno(error, "cannot make the folder %s", partial);
        *slash = '/';
    }
    return make_one_folder(at, path, mode) || error_errno(error, "cannot make the folder %s", path);
}

bool folder_list(Arena *arena, int at, const char *path, StringList *names, Error *error)
{
    AUTO_FD int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return error_errno(error, "cannot list %s", path);
    fd_take(&fd);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 || error_errno(error, "cannot list %s", path);
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            list_add(arena, names, arena_copy(arena, entry->d_name));
    }
}

void folder_close(DIR **folder)
{
    int saved = errno;
    if (*folder)
        closedir(*folder);
    *folder = NULL;
    errno = saved;
}
