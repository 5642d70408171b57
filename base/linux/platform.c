#include "base/platform.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/program.h"

void fd_close_from(int first)
{
    closefrom(first);
}

const char *platform_executable(Arena *arena)
{
    return file_read_link(arena, AT_FDCWD, "/proc/self/exe");
}

pid_t platform_fork_into(int cgroup_folder)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup_folder};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

int platform_send_flags(void)
{
    return MSG_DONTWAIT | MSG_NOSIGNAL;
}

void platform_await_receipt(int socket, const int *fds, size_t count, int milliseconds)
{
    (void)socket, (void)fds, (void)count, (void)milliseconds;
}

void platform_widen_socket(int socket)
{
    (void)socket;
}

void platform_trim_heap(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

bool platform_polls_any_file(void)
{
    return true;
}

char *platform_spelling(Arena *arena, char *path)
{
    (void)arena;
    return path;
}

void platform_unlock(int at, const char *name)
{
    (void)at, (void)name;
}

const char *platform_unwrap(const char *program)
{
    return program;
}

static int open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    const struct open_how how = {.flags = (unsigned)flags | O_NOFOLLOW | O_CLOEXEC,
                                 .mode = flags & O_CREAT ? mode : 0,
                                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int platform_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    AUTO_FD int between = -1;
    for (const char *cut;
         strnlen(path, PATH_MAX) == PATH_MAX && (cut = memrchr(path, '/', PATH_MAX));
         path = cut + 1) {
        AUTO_ARENA Arena arena = {0};
        AUTO_FD int before = between;
        const char *start = arena_copy_bytes(&arena, path, (size_t)(cut - path));
        folder = between = open_beneath(folder, start, O_PATH | O_DIRECTORY, 0);
        if (between < 0)
            return -1;
    }
    return open_beneath(folder, path, flags, mode);
}

void platform_drop_default_acl(const char *folder)
{
    (void)removexattr(folder, "system.posix_acl_default");
}
