/* The broker: a thread of init, outside the filter, that answers the calls which the filter passes
 * to it. Where its answer is a protection, it acts on its own copy of the arguments and does the
 * work itself, since the job can change its memory and descriptors at any moment. */
#pragma once

#include "jail/init/linux/filter.h"

typedef struct Broker Broker;

/* What the services remember between calls. */
typedef struct {
    const InitConfig *config;
    JailViewList views; /* as landlock_views() */
    struct Sockets *sockets;
    int own_fds; /* /proc/self/fd, which costs more to find than a link in it costs to read */
} BrokerState;

/* Start it before the filter is loaded, then give it the listener. NULL on failure. */
Broker *broker_start(Arena *arena, const RuleList *rules, const BrokerState *state, Error *error);
MUST_CHECK bool broker_listen(Broker *broker, int listener, Error *error);

typedef struct Call {
    const BrokerState *state;
    const Rule *rule;
    const __u64 *args;
    pid_t thread;
    int process; /* its folder in /proc */
    int listener;
    uint64_t id;
} Call;

/* A service returns the call's result, a negated errno, or one of these. */
enum {
    CALL_CONTINUE = -5000, /* the kernel goes on with it */
    CALL_LATER = -5001,    /* it would block: ask the service again soon */
};

bool call_is_waiting(const Call *call);

/* Each of these fails with errno set. */
MUST_CHECK bool call_read(const Call *call, uint64_t address, void *bytes, size_t size);
MUST_CHECK bool call_write(const Call *call, uint64_t address, const void *bytes, size_t size);
const char *call_read_text(Arena *arena, const Call *call, uint64_t address);

/* O_PATH descriptors: for what the job's `fd`, which may be AT_FDCWD, holds; and for what it would
 * find at a path from there. `flags` may be O_NOFOLLOW or O_DIRECTORY. */
int call_open_fd(const Call *call, int fd);
int call_open_path(const Call *call, int folder, const char *path, int flags);

/* The number after `label` in a file of the caller's folder in /proc, or -1. */
long call_proc_number(const Call *call, const char *file, const char *label, int base);

/* Gives the job a copy of `fd`, at `place` or, if that is -1, at a free number, which is returned.
 */
long call_give_fd(const Call *call, int fd, int place, bool close_on_exec);

/* 0, or the negated errno, from the result of a system call. */
long call_result(long result);

/* The services. */
void rules_add_metadata(Arena *arena, RuleList *rules, const InitConfig *config);
void rules_add_process_guards(Arena *arena, RuleList *rules, const InitConfig *config);
void rules_add_sockets(Arena *arena, RuleList *rules);
