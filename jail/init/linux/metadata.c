/* Landlock does not cover modes, owners, times, extended attributes or, at first, truncation. The
 * broker opens the file, checks where it lies, and makes the change through that descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/init/linux/broker.h"
#include "jail/linux/landlock_abi.h"
#include "jail/linux/mounts.h"
#include "jail/views.h"

/* How a call names its file; its own values follow. */
typedef enum {
    BY_PATH,
    BY_LINK, /* a path whose last part is not followed */
    BY_FD,
    BY_AT, /* a folder and a path */
} Naming;

typedef struct {
    Naming naming;
    long (*change)(const Call *call, int file, const __u64 *values);
    int flags; /* the argument that holds AT_ flags, or 0 */
} Change;

static long set_mode(const Call *call, int file, const __u64 *values)
{
    (void)call;
    return call_result(chmod(fd_path(file).text, (mode_t)values[0]));
}

static long set_owner(const Call *call, int file, const __u64 *values)
{
    (void)call;
    return call_result(fchownat(file, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH));
}

static long set_size(const Call *call, int file, const __u64 *values)
{
    (void)call;
    return call_result(truncate(fd_path(file).text, (off_t)values[0]));
}

static long set_seconds(const Call *call, int file, const __u64 *values)
{
    struct utimbuf times;
    if (values[0] && !call_read(call, values[0], &times, sizeof times))
        return -errno;
    return call_result(utime(fd_path(file).text, values[0] ? &times : NULL));
}

static long set_microseconds(const Call *call, int file, const __u64 *values)
{
    struct timeval times[2];
    if (values[0] && !call_read(call, values[0], times, sizeof times))
        return -errno;
    return call_result(utimes(fd_path(file).text, values[0] ? times : NULL));
}

static long set_nanoseconds(const Call *call, int file, const __u64 *values)
{
    struct timespec times[2];
    if (values[0] && !call_read(call, values[0], times, sizeof times))
        return -errno;
    return call_result(utimensat(file, "", values[0] ? times : NULL, AT_EMPTY_PATH));
}

static long set_attribute(const Call *call, int file, const __u64 *values)
{
    AUTO_ARENA Arena arena = {0};
    size_t size = values[2];
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    const char *name = call_read_text(&arena, call, values[0]);
    void *value = arena_alloc(&arena, size + 1);
    if (!name || !call_read(call, values[1], value, size))
        return -errno;
    return call_result(setxattr(fd_path(file).text, name, value, size, (int)values[3]));
}

static long remove_attribute(const Call *call, int file, const __u64 *values)
{
    AUTO_ARENA Arena arena = {0};
    const char *name = call_read_text(&arena, call, values[0]);
    return name ? call_result(removexattr(fd_path(file).text, name)) : -errno;
}

static int open_subject(const Call *call, const Change *change)
{
    const __u64 *args = call->args;
    bool at = change->naming == BY_AT;
    int flags = change->flags ? (int)args[change->flags] : 0;
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) {
        errno = EINVAL;
        return -1;
    }
    if (change->naming == BY_FD || (at && args[1] == 0 && (int)args[0] != AT_FDCWD))
        return call_open_fd(call, (int)args[0] == AT_FDCWD ? -1 : (int)args[0]);
    AUTO_ARENA Arena arena = {0};
    const char *path = call_read_text(&arena, call, args[at ? 1 : 0]);
    if (!path)
        return -1;
    if (!*path && flags & AT_EMPTY_PATH)
        return call_open_fd(call, (int)args[0]);
    bool follow = change->naming != BY_LINK && !(flags & AT_SYMLINK_NOFOLLOW);
    return call_open_path(call, at ? (int)args[0] : AT_FDCWD, path, follow ? 0 : O_NOFOLLOW);
}

/* The job cannot move or link a file of the host into a writable folder, so the answer lasts. */
static bool is_the_jobs(const Call *call, int file)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = file_read_link(&arena, call->state->own_fds, path_name(fd_path(file).text));
    struct stat status;
    if (!path || fstat(file, &status) < 0 || S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return false;
    bool nameless = *path != '/' || (S_ISREG(status.st_mode) && status.st_nlink == 0);
    return nameless || view_is_writable(views_deciding(&call->state->views, path));
}

static long serve_change(const Call *call)
{
    const Change *change = call->rule->detail;
    AUTO_FD int file = open_subject(call, change);
    if (file < 0)
        return -errno;
    if (!is_the_jobs(call, file))
        return -EACCES;
    return change->change(call, file, &call->args[change->naming == BY_AT ? 2 : 1]);
}

/* The slave side of a pty whose master the job holds. While the slave is open, its number cannot
 * pass to a pty of the host, hence the second look. */
static long serve_pty_peer(const Call *call)
{
    AUTO_ARENA Arena arena = {0};
    const char *info = arena_format(&arena, "fdinfo/%d", (int)call->args[0]);
    int flags = (int)call->args[2];
    long number = call_proc_number(call, info, "\ntty-index:", 10);
    if (number < 0)
        return -EINVAL;
    AUTO_FD int slave = open(arena_format(&arena, "/dev/pts/%ld", number),
                             (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC);
    if (slave < 0)
        return -errno;
    if (call_proc_number(call, info, "\ntty-index:", 10) != number)
        return -EINVAL;
    return call_give_fd(call, slave, -1, flags & O_CLOEXEC);
}

#define CHANGE(name, ...)                                                                          \
    {                                                                                              \
        SCMP_SYS(name), .serve = serve_change, .detail = &(const Change)                           \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define NO_IOCTL(request)                                                                          \
    {                                                                                              \
        SCMP_SYS(ioctl), EACCES, .when = { ARG_IS(1, request) }                                    \
    }
#define NO_OPEN(name, index, mode)                                                                 \
    {                                                                                              \
        SCMP_SYS(name), EACCES, .when = { ARG_HAS(index, O_ACCMODE | O_TRUNC, (mode) | O_TRUNC) }  \
    }

static const Rule changes[] = {
    CHANGE(chmod, BY_PATH, set_mode, 0),
    CHANGE(fchmod, BY_FD, set_mode, 0),
    CHANGE(fchmodat, BY_AT, set_mode, 0),
    CHANGE(chown, BY_PATH, set_owner, 0),
    CHANGE(lchown, BY_LINK, set_owner, 0),
    CHANGE(fchown, BY_FD, set_owner, 0),
    CHANGE(fchownat, BY_AT, set_owner, 4),
    CHANGE(utime, BY_PATH, set_seconds, 0),
    CHANGE(utimes, BY_PATH, set_microseconds, 0),
    CHANGE(futimesat, BY_AT, set_microseconds, 0),
    CHANGE(utimensat, BY_AT, set_nanoseconds, 3),
    CHANGE(setxattr, BY_PATH, set_attribute, 0),
    CHANGE(lsetxattr, BY_LINK, set_attribute, 0),
    CHANGE(fsetxattr, BY_FD, set_attribute, 0),
    CHANGE(removexattr, BY_PATH, remove_attribute, 0),
    CHANGE(lremovexattr, BY_LINK, remove_attribute, 0),
    CHANGE(fremovexattr, BY_FD, remove_attribute, 0),
    {SCMP_SYS(ioctl), .when = {ARG_IS(1, TIOCGPTPEER)}, .serve = serve_pty_peer},
    /* These change a file through a descriptor that is open for reading: chattr's flags and
     * version in their spellings, an encryption policy, and verity. */
    NO_IOCTL(_IOW('f', 2, long)),
    NO_IOCTL(_IOW('X', 32, char[28])),
    NO_IOCTL(_IOW('v', 2, long)),
    NO_IOCTL(_IOW('f', 4, long)),
    NO_IOCTL(_IOR('f', 19, char[12])),
    NO_IOCTL(_IOW('f', 133, char[128])),
    /* Nor does Landlock see subvolumes come, change and go. */
    NO_IOCTL(BTRFS_IOC_SUBVOL_CREATE),
    NO_IOCTL(BTRFS_IOC_SUBVOL_CREATE_V2),
    NO_IOCTL(BTRFS_IOC_SUBVOL_SETFLAGS),
    NO_IOCTL(BTRFS_IOC_SNAP_DESTROY),
    NO_IOCTL(BTRFS_IOC_SNAP_DESTROY_V2),
};

/* O_TRUNC empties a file even when it is not opened for writing. */
static const Rule truncations[] = {
    CHANGE(truncate, BY_PATH, set_size, 0),
    NO_OPEN(open, 1, O_RDONLY),
    NO_OPEN(open, 1, O_ACCMODE),
    NO_OPEN(openat, 2, O_RDONLY),
    NO_OPEN(openat, 2, O_ACCMODE),
    {.syscall = SCMP_SYS(openat2), .error_number = ENOSYS},
};

void rules_add_metadata(Arena *arena, RuleList *rules, const InitConfig *config)
{
    rules_add(arena, rules, changes);
    if (config->landlock_abi < LANDLOCK_WITH_TRUNCATE)
        rules_add(arena, rules, truncations);
}
