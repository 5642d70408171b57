/* What base needs from each operating system, beyond fd_close_from(). */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"

/* fork() into the cgroup v2 with that folder. -1 where that cannot be done. */
pid_t platform_fork_into(int cgroup_folder);

/* The flags with which a send() neither waits nor raises SIGPIPE. */
int platform_send_flags(void);

/* After `fds` were sent over `socket`: returns when the sender may close them. */
void platform_await_receipt(int socket, const int *fds, size_t count, int milliseconds);

/* Gives one end of a socket pair room for tens of kilobytes, where it has less. */
void platform_widen_socket(int socket);

/* Gives the heap's free pages back to the system, where the C library would keep them. */
void platform_trim_heap(void);

/* Whether poll() can watch every kind of file that select() can. */
bool platform_polls_any_file(void);

/* The system's own name for a path that is free of links, as far as the path exists. */
char *platform_spelling(Arena *arena, char *path);

/* file_open_beneath() in one call, where there is one. Only ENOENT says that that would fail too.
 */
int platform_open_beneath(int folder, const char *path, int flags, mode_t mode);

/* Lifts whatever but its mode keeps a file of ours from being listed or removed. */
void platform_unlock(int at, const char *name);

/* Keeps what is made in the folder from inheriting an ACL. */
void platform_drop_default_acl(const char *folder);

/* The program that this one would only look for and start; else itself. */
const char *platform_unwrap(const char *program);

/* The resolved path of the file that the kernel executed, or NULL. */
const char *platform_executable(Arena *arena);
