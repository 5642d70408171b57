#include "meter/meter.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"
#include "meter/helper_process.h"
#include "meter/protocol.h"

#define START_MS 1000
#define STOP_MS 3000

struct Meter {
    Arena *arena;
    MeterSpec spec;
    MeterObserver observer;
    int proxy_end, own_end;
    HelperProcess helper;
    ModelUsage in_flight;
    const char *failure;
};

bool meter_has_budget(const MeterSpec *spec)
{
    return spec->limits[BUDGET_TOKENS] || spec->limits[BUDGET_COST];
}

const char *budget_text(Arena *arena, const MeterSpec *spec, BudgetKind kind)
{
    if (kind == BUDGET_TOKENS)
        return arena_format(arena, "--max-tokens %" PRIu64, spec->limits[kind]);
    return arena_format(arena, "--max-cost %.10g", (double)spec->limits[kind] / NANO_USD_PER_USD);
}

static void take_report(void *context, WireReader *reader)
{
    Meter *meter = context;
    const MeterObserver *observer = &meter->observer;
    uint64_t kind = wire_get_number(reader, METER_REPORT_FAILURE);
    if (kind == METER_REPORT_USAGE) {
        ModelUsage usage = meter_get_usage(reader);
        if (!reader->failed)
            observer->used(observer->context, &usage);
    } else if (kind == METER_REPORT_EVENT) {
        ModelEvent event = meter_get_event(reader);
        if (!reader->failed)
            observer->happened(observer->context, &event);
    } else if (kind == METER_REPORT_IN_FLIGHT) {
        meter->in_flight = meter_get_usage(reader);
        meter->in_flight.model = OTHER_MODELS;
        observer->active(observer->context, &meter->in_flight);
    } else if (kind == METER_REPORT_OVER_BUDGET) {
        BudgetKind budget = (BudgetKind)wire_get_number(reader, BUDGET_COUNT - 1);
        if (!reader->failed)
            observer->over_budget(observer->context, budget);
    } else if (!meter->failure) {
        meter->failure = arena_format(meter->arena, "%.500s", wire_get_text(reader));
    }
}

/* The link is shut and not only closed, since a child that we forked may still hold an end. */
static void end_helper(void *context, const Error *cause)
{
    Meter *meter = context;
    if (cause)
        meter->failure = arena_copy(meter->arena, cause->message);
    (void)shutdown(meter->proxy_end, SHUT_RDWR);
    int status = helper_end(&meter->helper);
    fd_close(&meter->own_end);
    if (status != 0 && !meter->failure)
        meter->failure = arena_format(meter->arena, "status %d", status);
    if (meter->in_flight.requests > 0)
        meter->observer.used(meter->observer.context, &meter->in_flight);
    meter->in_flight = (ModelUsage){0};
}

static bool start_helper(void *context, Error *error)
{
    Meter *meter = context;
    if (!helper_spawn(&meter->helper, "sbx-meter", NULL, -1, meter->own_end, error))
        return false;
    fd_close(&meter->own_end);
    AUTO_BUFFER Buffer body = {0};
    meter_put_spec(&body, &meter->spec);
    return helper_watch_reports(&meter->helper, error) &&
           channel_send(meter->helper.channel, &body, NULL, 0, START_MS, error);
}

Meter *meter_create(Arena *arena, const MeterSpec *spec, struct event_base *events,
                    const MeterObserver *observer, Error *error)
{
    Meter *meter = arena_alloc(arena, sizeof *meter);
    *meter = (Meter){.arena = arena, .spec = *spec, .observer = *observer};
    meter->proxy_end = meter->own_end = -1;
    meter->helper = (HelperProcess){.arena = arena,
                                    .events = events,
                                    .context = meter,
                                    .start = start_helper,
                                    .take_report = take_report,
                                    .lost = end_helper,
                                    .channel = -1};
    if (fd_socket_pair(&meter->proxy_end, &meter->own_end, error) &&
        helper_start_when_readable(&meter->helper, meter->own_end, error))
        return meter;
    meter_stop(meter);
    return NULL;
}

int meter_link(const Meter *meter)
{
    return meter->proxy_end;
}

void meter_flush(Meter *meter)
{
    helper_flush(&meter->helper);
}

/* At the end of its link the helper settles the requests that are still open, and exits. */
const char *meter_stop(Meter *meter)
{
    if (meter->helper.pid > 0) {
        (void)shutdown(meter->proxy_end, SHUT_WR);
        int64_t deadline = clock_deadline(STOP_MS);
        helper_drain(&meter->helper, deadline);
        process_ends_within(meter->helper.pid, clock_left(deadline));
    }
    end_helper(meter, NULL);
    fd_close(&meter->proxy_end);
    return meter->failure;
}
