#include "base/platform.h"

#include <errno.h>
#include <libproc.h>
#include <mach-o/dyld.h>
#include <poll.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/program.h"

/* MSG_NBIO, of xnu's socket_private.h. With MSG_DONTWAIT alone, a send waits for room. */
#define SEND_WITHOUT_WAITING 0x20000

#define SOCKET_ROOM (128 << 10)

/* The table may have room for hundreds of thousands, so it is gone through only as a last resort.
 * The kernel lists the lowest ones that are open. */
void fd_close_from(int first)
{
    struct proc_fdinfo open_ones[256];
    int size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open_ones, sizeof open_ones);
    if (size <= 0 || (size_t)size == sizeof open_ones) {
        for (int fd = getdtablesize() - 1; fd >= first; fd--)
            close(fd);
        return;
    }
    for (size_t i = 0; i < (size_t)size / sizeof *open_ones; i++) {
        if (open_ones[i].proc_fd >= first)
            close(open_ones[i].proc_fd);
    }
}

const char *platform_executable(Arena *arena)
{
    uint32_t size = 0;
    _NSGetExecutablePath(NULL, &size);
    char *path = arena_alloc(arena, size);
    const char *current = path_current(arena);
    if (_NSGetExecutablePath(path, &size) != 0 || (*path != '/' && !current))
        return NULL;
    return path_resolve(arena, current, path);
}

pid_t platform_fork_into(int cgroup_folder)
{
    (void)cgroup_folder;
    return -1;
}

int platform_send_flags(void)
{
    return SEND_WITHOUT_WAITING | MSG_DONTWAIT | MSG_NOSIGNAL;
}

static bool any_is_socket(const int *fds, size_t count)
{
    struct stat status;
    for (size_t i = 0; i < count; i++) {
        if (fstat(fds[i], &status) == 0 && S_ISSOCK(status.st_mode))
            return true;
    }
    return false;
}

/* The kernel takes a socket that only a message refers to for garbage, and shuts it down. The
 * message has been read when the whole of the sender's buffer is free again. */
void platform_await_receipt(int socket, const int *fds, size_t count, int milliseconds)
{
    int whole = 0;
    if (!any_is_socket(fds, count) ||
        getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &whole, &(socklen_t){sizeof whole}) < 0)
        return;
    AUTO_FD int queue = kqueue();
    struct kevent room = {
        .ident = (uintptr_t)socket, .filter = EVFILT_WRITE, .flags = EV_ADD | EV_CLEAR};
    if (queue < 0 || kevent(queue, &room, 1, NULL, 0, NULL) < 0)
        return;
    int64_t deadline = clock_deadline(milliseconds);
    while (room.data < whole && !(room.flags & EV_EOF) &&
           fd_wait(queue, POLLIN, clock_left(deadline)))
        (void)kevent(queue, NULL, 0, &room, 1, &(struct timespec){0});
}

/* It has 8 KiB. The sender's room must not exceed the receiver's, or descriptors are dropped. */
void platform_widen_socket(int socket)
{
    const int room = SOCKET_ROOM;
    if (setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &room, sizeof room) == 0)
        (void)setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
}

void platform_trim_heap(void)
{
}

/* poll() is built on kqueue, which refuses /dev/tty and never tells of a FIFO's end. */
bool platform_polls_any_file(void)
{
    return false;
}

int platform_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    (void)folder;
    (void)path;
    (void)flags;
    (void)mode;
    errno = ENOSYS;
    return -1;
}

/* With no user namespace, an inherited ACL does no harm. */
void platform_drop_default_acl(const char *folder)
{
    (void)folder;
}
