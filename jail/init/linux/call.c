/* Reaching into the process that made a call. It all works through /proc, since containers may
 * forbid process_vm_readv() and pidfd_getfd(). */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "jail/init/linux/broker.h"

#define MOST_PROC_FILE 65536
#define TEXT_STEP 256

static bool fail(int cause)
{
    errno = cause;
    return false;
}

bool call_is_waiting(const Call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

/* Much quicker, and unpacking an archive takes a call for each file. If the call is still waiting
 * afterwards, the number was the caller's and no successor's. */
static bool read_directly(const Call *call, uint64_t address, void *bytes, size_t size)
{
    const struct iovec ours = {bytes, size};
    const struct iovec theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size &&
           call_is_waiting(call);
}

bool call_read(const Call *call, uint64_t address, void *bytes, size_t size)
{
    if (read_directly(call, address, bytes, size))
        return true;
    AUTO_FD int memory = openat(call->process, "mem", O_RDONLY | O_CLOEXEC);
    return memory >= 0 &&
           (pread(memory, bytes, size, (off_t)address) == (ssize_t)size || fail(EFAULT));
}

bool call_write(const Call *call, uint64_t address, const void *bytes, size_t size)
{
    AUTO_FD int memory = openat(call->process, "mem", O_WRONLY | O_CLOEXEC);
    return memory >= 0 &&
           (pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size || fail(EFAULT));
}

const char *call_read_text(Arena *arena, const Call *call, uint64_t address)
{
    AUTO_FD int memory = openat(call->process, "mem", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER Buffer text = {0};
    while (memory >= 0 && (text.size < PATH_MAX || fail(ENAMETOOLONG))) {
        char part[TEXT_STEP];
        ssize_t size = pread(memory, part, sizeof part, (off_t)(address + text.size));
        if (size <= 0) {
            errno = EFAULT;
            break;
        }
        buffer_add(&text, part, (size_t)size);
        if (memchr(part, '\0', (size_t)size))
            return arena_copy(arena, text.data);
    }
    return NULL;
}

int call_open_fd(const Call *call, int fd)
{
    AUTO_ARENA Arena arena = {0};
    const char *name = fd == AT_FDCWD ? "cwd" : arena_format(&arena, "fd/%d", fd);
    int opened = openat(call->process, name, O_PATH | O_CLOEXEC);
    if (opened < 0 && errno == ENOENT)
        errno = EBADF;
    return opened;
}

int call_open_path(const Call *call, int folder, const char *path, int flags)
{
    /* To the broker, these would mean its own process. */
    static const struct {
        const char *prefix;
        const char *start;
    } starts[] = {
        {"/proc/self/", "."}, {"/proc/thread-self/", "."}, {"/dev/fd/", "fd"}, {"/", "root"}};
    flags |= O_PATH | O_CLOEXEC;
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        const char *rest = text_after(path, starts[i].prefix);
        if (rest) {
            AUTO_ARENA Arena arena = {0};
            return openat(call->process, arena_format(&arena, "%s/%s", starts[i].start, rest),
                          flags);
        }
    }
    AUTO_FD int start = call_open_fd(call, folder);
    return start < 0 ? -1 : openat(start, path, flags);
}

long call_proc_number(const Call *call, const char *file, const char *label, int base)
{
    AUTO_BUFFER Buffer text = {0};
    Error ignored;
    if (!file_read(call->process, file, MOST_PROC_FILE, &text, &ignored))
        return -1;
    const char *found = strstr(buffer_text(&text), label);
    return found ? strtol(found + strlen(label), NULL, base) : -1;
}

long call_give_fd(const Call *call, int fd, int place, bool close_on_exec)
{
    struct seccomp_notif_addfd gift = {.id = call->id,
                                       .flags = place < 0 ? 0 : (uint32_t)SECCOMP_ADDFD_FLAG_SETFD,
                                       .srcfd = (uint32_t)fd,
                                       .newfd = place < 0 ? 0 : (uint32_t)place,
                                       .newfd_flags = close_on_exec ? O_CLOEXEC : 0};
    int number = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return number < 0 ? -errno : number;
}

long call_result(long result)
{
    return result < 0 ? -errno : 0;
}
