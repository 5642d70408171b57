/* What the supervisor does alike for sbx-meter and sbx-proxy: it starts the helper, perhaps only
 * when a socket is first used, takes its reports from an event loop in short steps, and ends it. */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "base/list.h"
#include "base/wire.h"

struct event_base;

/* The owner sets the fields down to `lost`, and `channel` to -1. */
typedef struct {
    Arena *arena;
    struct event_base *events;
    void *context;
    bool (*start)(void *context, Error *error); /* on first use */
    void (*take_report)(void *context, WireReader *reader);
    /* `start` failed with `error`; or, with NULL, the helper closed its channel or sent nonsense.
     */
    void (*lost)(void *context, const Error *error);

    pid_t pid; /* 0 while none runs */
    int channel;
    Message incoming;
    LIST(struct event *) watches;
} HelperProcess;

/* `errors` becomes its stderr and `link` its METER_LINK_FD. `argument` may be NULL. */
MUST_CHECK bool helper_spawn(HelperProcess *helper, const char *name, const char *argument,
                             int errors, int link, Error *error);

MUST_CHECK bool helper_start_when_readable(HelperProcess *helper, int fd, Error *error);
MUST_CHECK bool helper_watch_reports(HelperProcess *helper, Error *error);
void helper_stop_watching(HelperProcess *helper);

/* Takes the reports of one message. Nonsense counts as CHANNEL_CLOSED. */
ChannelStatus helper_receive(HelperProcess *helper, int milliseconds);

/* Takes the reports that are waiting; or all until the channel closes or the deadline comes. */
void helper_flush(HelperProcess *helper);
void helper_drain(HelperProcess *helper, int64_t deadline);

/* Kills it, and returns its status as process_wait() does; 0 if none ran. */
int helper_end(HelperProcess *helper);
