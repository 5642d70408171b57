/* What the helper reports, read as if it could lie. */
#include <string.h>

#include "network/protocol.h"
#include "network/proxy_state.h"
#include "network/tally.h"

static void take_decision(Proxy *proxy, WireReader *reader)
{
    NetworkDecision decision = protocol_get_decision(reader);
    if (reader->failed)
        return;
    tally_decision(proxy->arena, &proxy->totals, &decision);
    if (proxy->observer.decided)
        proxy->observer.decided(proxy->observer.context, &decision);
}

static void take_traffic(Proxy *proxy, WireReader *reader)
{
    HostTraffic traffic = {.host = wire_get_text(reader)};
    traffic.port = (uint16_t)wire_get_number(reader, UINT16_MAX);
    traffic.bytes_sent = wire_get_number(reader, INT64_MAX);
    traffic.bytes_received = wire_get_number(reader, INT64_MAX);
    tally_bytes(&proxy->totals, &traffic);
}

static void take_question(Proxy *proxy, WireReader *reader)
{
    uint32_t question = (uint32_t)wire_get_number(reader, UINT32_MAX);
    const char *name = wire_get_text(reader);
    uint16_t port = (uint16_t)wire_get_number(reader, UINT16_MAX);
    Host host;
    if (!reader->failed && proxy->observer.asked && host_parse(name, strlen(name), &host))
        proxy->observer.asked(proxy->observer.context, question, host.name, port);
    else
        proxy_answer(proxy, question, false);
}

static void take_failure(Proxy *proxy, WireReader *reader)
{
    error_set(&proxy->failure, "%s", wire_get_text(reader));
    error_fix(&proxy->failure, "%s", wire_get_text(reader));
}

static void take_ready(Proxy *proxy, WireReader *reader)
{
    (void)reader;
    proxy->ready = true;
}

void proxy_take_report(void *proxy, WireReader *reader)
{
    static void (*const take[])(Proxy *, WireReader *) = {
        [REPORT_READY] = take_ready,       [REPORT_FAILURE] = take_failure,
        [REPORT_DECISION] = take_decision, [REPORT_TRAFFIC] = take_traffic,
        [REPORT_QUESTION] = take_question,
    };
    uint64_t kind = wire_get_number(reader, ARRAY_COUNT(take) - 1);
    if (!reader->failed)
        take[kind](proxy, reader);
}
