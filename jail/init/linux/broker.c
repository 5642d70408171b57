#include "jail/init/linux/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "jail/init/linux/sockets.h"

#define RETRY_MS 5

/* Linux 6.6 can wake the two sides on one CPU, which makes a call several times cheaper. */
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIFY_SYNC_WAKE_UP 1UL

struct Broker {
    RuleList rules;
    BrokerState state;
    int handover[2]; /* a pipe, over which the listener's number comes */
    int listener;
    Buffer waiting; /* the struct seccomp_notif of each call that would block */
    int64_t next_retry;
};

static const Rule *rule_for(const Broker *broker, int syscall)
{
    list_each (rule, &broker->rules) {
        if (rule->syscall == syscall && rule->serve)
            return rule;
    }
    return NULL;
}

static int open_process(pid_t thread)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", thread);
    return open(path, O_PATH | O_CLOEXEC);
}

static void answer(const Broker *broker, uint64_t id, long result)
{
    struct seccomp_notif_resp response = {.id = id};
    if (result == CALL_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int32_t)result;
    else
        response.val = result;
    ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void serve(Broker *broker, const struct seccomp_notif *notice)
{
    AUTO_FD int process = open_process((pid_t)notice->pid);
    const Call call = {.state = &broker->state,
                       .rule = rule_for(broker, notice->data.nr),
                       .args = notice->data.args,
                       .thread = (pid_t)notice->pid,
                       .process = process,
                       .listener = broker->listener,
                       .id = notice->id};
    if (!call_is_waiting(&call)) /* else the folder may be a successor's */
        return;
    long result = call.rule ? call.rule->serve(&call) : -ENOSYS;
    if (result == CALL_LATER)
        buffer_add(&broker->waiting, notice, sizeof *notice);
    else
        answer(broker, notice->id, result);
}

static void retry_waiting(Broker *broker)
{
    if (broker->waiting.size == 0 || clock_left(broker->next_retry) > 0)
        return;
    AUTO_BUFFER Buffer waiting = broker->waiting;
    broker->waiting = (Buffer){0};
    const struct seccomp_notif *notices = (const struct seccomp_notif *)(void *)waiting.data;
    for (size_t i = 0; i < waiting.size / sizeof *notices; i++)
        serve(broker, &notices[i]);
    broker->next_retry = clock_deadline(RETRY_MS);
}

static void serve_next(Broker *broker)
{
    struct seccomp_notif notice = {0};
    if (ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0)
        serve(broker, &notice);
}

static void *run(void *argument)
{
    Broker *broker = argument;
    if (fd_read(broker->handover[0], &broker->listener, sizeof broker->listener) <= 0)
        return NULL;
    ioctl(broker->listener, NOTIFY_SET_FLAGS, NOTIFY_SYNC_WAKE_UP);
    Sockets *sockets = broker->state.sockets;
    struct pollfd watched[] = {{.fd = broker->listener, .events = POLLIN},
                               {.fd = sockets->relays.events, .events = POLLIN}};
    for (;;) {
        while (sockets->relays.count == 0 &&
               broker->waiting.size == 0) /* so nothing else can come */
            serve_next(broker);
        if (poll(watched, ARRAY_COUNT(watched), broker->waiting.size ? RETRY_MS : -1) < 0)
            continue;
        if (watched[0].revents & POLLIN)
            serve_next(broker);
        if (watched[1].revents)
            relays_pass(sockets);
        retry_waiting(broker);
    }
}

Broker *broker_start(Arena *arena, const RuleList *rules, const BrokerState *state, Error *error)
{
    Broker *broker = arena_alloc(arena, sizeof *broker);
    *broker = (Broker){.rules = *rules, .state = *state};
    if (!fd_pipe(&broker->handover[0], &broker->handover[1], error))
        return NULL;
    pthread_t thread = 0;
    errno = pthread_create(&thread, NULL, run, broker);
    if (errno == 0)
        return broker;
    error_errno(error, "cannot start init's broker");
    return NULL;
}

bool broker_listen(Broker *broker, int listener, Error *error)
{
    return fd_write_all(broker->handover[1], &listener, sizeof listener, error);
}
