/* The inside of a Proxy, for proxy.c and proxy_reports.c. */
#pragma once

#include "meter/helper_process.h"
#include "network/proxy.h"

struct Proxy {
    Arena *arena;
    ProxySpec spec;
    const char *credential;
    ProxyListenerList wanted;
    ProxyFileList files;
    ProxyObserver observer;
    NetworkTraffic totals;

    IntList listeners; /* ours until the helper has them */
    uint16_t port;

    HelperProcess helper;
    int last_words; /* its stderr */
    bool ready;
    bool stopping; /* it was told to, so its end is no death */
    Error failure; /* why the helper did not start, or ended */
};

void proxy_take_report(void *proxy, WireReader *reader);
