#include "meter/helper_process.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/program.h"
#include "meter/protocol.h"

#define RETRY_US 100000
#define MESSAGES_PER_STEP 64
#define MESSAGES_PER_FLUSH 4096

bool helper_spawn(HelperProcess *helper, const char *name, const char *argument, int errors,
                  int link, Error *error)
{
    ProcessSpec process = {.program = program_helper(helper->arena, name, error),
                           .folder = "/",
                           .fd_count = METER_LINK_FD + 1,
                           .new_session = true};
    AUTO_FD int ours = -1;
    AUTO_FD int theirs = -1;
    if (!process.program || !fd_socket_pair(&ours, &theirs, error))
        return false;
    process.fds = (const int[]){-1, -1, errors, theirs, link};
    strings_add(helper->arena, &process.argv, name, argument);
    pid_t pid;
    if (!process_start(&process, &pid, error))
        return false;
    helper->pid = pid;
    helper->channel = fd_take(&ours);
    return true;
}

void helper_stop_watching(HelperProcess *helper)
{
    list_each (watch, &helper->watches)
        event_free(*watch);
    helper->watches.count = 0;
}

/* Without a descriptor, it is a timer. */
static bool watch(HelperProcess *helper, int fd, event_callback_fn callback, Error *error)
{
    static const struct timeval soon = {.tv_usec = RETRY_US};
    struct event *event =
        event_new(helper->events, fd, fd < 0 ? 0 : EV_READ | EV_PERSIST, callback, helper);
    if (event)
        list_add(helper->arena, &helper->watches, event);
    return (event && event_add(event, fd < 0 ? &soon : NULL) == 0) ||
           error_set(error, "cannot watch a socket");
}

/* The job may hold every process that its container allows, for now. Its request then waits. */
static void on_first_use(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    HelperProcess *helper = context;
    Error error = {0};
    helper_stop_watching(helper);
    if (helper->start(helper->context, &error))
        return;
    if (helper->pid > 0 || error.code != EAGAIN || !watch(helper, -1, on_first_use, &error))
        helper->lost(helper->context, &error);
}

bool helper_start_when_readable(HelperProcess *helper, int fd, Error *error)
{
    return watch(helper, fd, on_first_use, error);
}

ChannelStatus helper_receive(HelperProcess *helper, int milliseconds)
{
    ChannelStatus status = channel_receive(helper->channel, &helper->incoming, milliseconds);
    if (status != CHANNEL_MESSAGE)
        return status;
    AUTO_MESSAGE Message message = helper->incoming;
    helper->incoming = (Message){0};

    AUTO_ARENA Arena scratch = {0};
    WireReader reader = wire_reader(&scratch, message.body.data, message.body.size);
    while (reader.left > 0 && !reader.failed)
        helper->take_report(helper->context, &reader);
    return wire_finished(&reader) ? CHANNEL_MESSAGE : CHANNEL_CLOSED;
}

static void receive_waiting(HelperProcess *helper, int most)
{
    ChannelStatus status = CHANNEL_MESSAGE;
    while (helper->pid > 0 && status == CHANNEL_MESSAGE && most-- > 0)
        status = helper_receive(helper, 0);
    if (status == CHANNEL_CLOSED)
        helper->lost(helper->context, NULL);
}

static void on_report(evutil_socket_t fd, short what, void *helper)
{
    (void)fd, (void)what;
    receive_waiting(helper, MESSAGES_PER_STEP);
}

bool helper_watch_reports(HelperProcess *helper, Error *error)
{
    return watch(helper, helper->channel, on_report, error);
}

void helper_flush(HelperProcess *helper)
{
    receive_waiting(helper, MESSAGES_PER_FLUSH);
}

void helper_drain(HelperProcess *helper, int64_t deadline)
{
    while (helper->pid > 0 && clock_left(deadline) > 0 &&
           helper_receive(helper, clock_left(deadline)) == CHANNEL_MESSAGE)
        continue;
}

int helper_end(HelperProcess *helper)
{
    pid_t pid = helper->pid;
    helper->pid = 0;
    helper_stop_watching(helper);
    fd_close(&helper->channel);
    message_clear(&helper->incoming);
    if (pid == 0)
        return 0;
    kill(pid, SIGKILL);
    return process_wait(pid);
}
