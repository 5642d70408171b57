/* The inside of a Proxy, for proxy.c and proxy_reports.c. */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "network/proxy.h"

typedef LIST(struct event *) EventList;

struct Proxy {
    Arena *arena;
    ProxySpec spec;
    const char *credential;
    ProxyListenerList wanted;
    ProxyFileList files;
    ProxyObserver observer;
    NetworkTraffic totals;

    struct event_base *events;
    EventList watches;
    IntList listeners; /* ours until the helper has them */
    uint16_t port;

    pid_t pid; /* 0 while no helper runs */
    int channel;
    int last_words; /* its stderr */
    Message incoming;
    bool ready;
    bool stopping; /* it was told to, so its end is no death */
    Error failure; /* why the helper did not start, or ended */
};

/* Takes the reports of one message from the helper. Nonsense counts as CHANNEL_CLOSED. */
ChannelStatus proxy_receive(Proxy *proxy, int milliseconds);
