#include "network/proxy.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "network/ca_variables.h"
#include "network/job_view.h"
#include "network/protocol.h"
#include "network/proxy_state.h"

#define CREDENTIAL_DIGITS 32
#define START_MS 20000
#define ORDER_MS 1000
#define STOP_MS 1000
#define LAST_WORDS_MOST_BYTES 1024
#define STATUS_KILLED (128 + SIGKILL)

/* The helper gets only the variables that name proxies and certificates. */
static const StringList *network_variables(Arena *arena, const StringList *environment)
{
    StringList *kept = arena_alloc(arena, sizeof *kept);
    if (!environment)
        return kept;
    list_each (entry, environment)
        if (strcasestr(*entry, "_proxy="))
            list_add(arena, kept, *entry);
    for (const CaVariable *variable = CA_VARIABLES; variable->name; variable++) {
        const char *value = environment_get(environment, variable->name);
        if (value && *value)
            environment_set(arena, kept, variable->name, value);
    }
    return kept;
}

static bool start_helper(Proxy *proxy, Error *error)
{
    const char *argument = proxy->spec.own_namespace ? PROXY_NAMESPACE_ARGUMENT : NULL;
    AUTO_FD int last_words = -1;
    AUTO_FD int errors = -1;
    if (!fd_pipe(&last_words, &errors, error) || !fd_set_nonblocking(errors, error) ||
        !helper_spawn(&proxy->helper, "sbx-proxy", argument, errors, proxy->spec.meter_link, error))
        return false;
    proxy->last_words = fd_take(&last_words);

    ProxySpec spec = proxy->spec;
    spec.caller_environment = network_variables(proxy->arena, spec.caller_environment);
    spec.caller_folder = path_current(proxy->arena);
    AUTO_BUFFER Buffer body = {0};
    protocol_put_spec(&body, &spec);
    wire_put_optional_text(&body, proxy->credential);
    return channel_send(proxy->helper.channel, &body, NULL, 0, START_MS, error);
}

static void close_listeners(Proxy *proxy)
{
    list_each (fd, &proxy->listeners)
        fd_close(fd);
}

/* Only the loader, the C library or a sanitizer writes to the helper's stderr. */
static void explain_death(Proxy *proxy, int status)
{
    char words[LAST_WORDS_MOST_BYTES + 1] = {0};
    if (proxy->failure.message[0])
        return;
    bool spoke = fd_wait(proxy->last_words, POLLIN, 0) &&
                 fd_read(proxy->last_words, words, LAST_WORDS_MOST_BYTES) > 0;
    error_set(&proxy->failure, "status %d%s%s", status, spoke ? ": " : "",
              text_printable(proxy->arena, text_trim(proxy->arena, words)));
}

/* With the listeners gone, the job's network is closed. */
static void end_helper(Proxy *proxy)
{
    bool ran = proxy->helper.pid > 0;
    int status = helper_end(&proxy->helper);
    close_listeners(proxy);
    bool crashed = status > 0 && status != STATUS_KILLED;
    if (ran && (crashed || proxy->totals.proxy_died))
        explain_death(proxy, status);
    proxy->totals.proxy_died |= crashed && proxy->ready;
    fd_close(&proxy->last_words);
}

static void give_up(void *context, const Error *cause)
{
    Proxy *proxy = context;
    if (proxy->stopping)
        return;
    if (cause && proxy->helper.pid == 0)
        proxy->failure = *cause;
    proxy->totals.proxy_died = true;
    end_helper(proxy);
}

static bool order(Proxy *proxy, OrderKind kind, const int *fds, size_t fd_count, Error *error)
{
    AUTO_BUFFER Buffer body = {0};
    wire_put_number(&body, kind);
    return channel_send(proxy->helper.channel, &body, fds, fd_count, ORDER_MS, error);
}

static bool hand_over(Proxy *proxy, Error *error)
{
    for (size_t sent = 0; sent < proxy->listeners.count; sent += CHANNEL_MAX_FDS) {
        size_t left = proxy->listeners.count - sent;
        if (!order(proxy, ORDER_LISTEN, proxy->listeners.items + sent,
                   left < CHANNEL_MAX_FDS ? left : CHANNEL_MAX_FDS, error))
            return false;
    }
    close_listeners(proxy);
    return order(proxy, ORDER_SERVE, NULL, 0, error) && helper_watch_reports(&proxy->helper, error);
}

static bool start_on_first_use(void *proxy, Error *error)
{
    return start_helper(proxy, error) && hand_over(proxy, error);
}

/* A helper that has failed has closed the channel, so its reports are read even if we could not
 * write to it. */
static bool hand_over_and_wait(Proxy *proxy, Error *error)
{
    bool handed = hand_over(proxy, error);
    int64_t deadline = clock_deadline(START_MS);
    while (!proxy->ready &&
           helper_receive(&proxy->helper, handed ? clock_left(deadline) : 0) == CHANNEL_MESSAGE)
        continue;
    return handed && (proxy->ready || error_set(error, "it does not answer"));
}

/* What the helper says of its failure comes before what we saw of it. */
static bool fail_to_start(Proxy *proxy, Error *error)
{
    end_helper(proxy);
    if (proxy->failure.message[0])
        *error = proxy->failure;
    return error_wrap(error, "cannot start the proxy");
}

Proxy *proxy_create(Arena *arena, const ProxySpec *spec, Error *error)
{
    Proxy *proxy = arena_alloc(arena, sizeof *proxy);
    proxy->arena = arena;
    proxy->spec = *spec;
    proxy->last_words = -1;
    proxy->helper = (HelperProcess){.arena = arena,
                                    .context = proxy,
                                    .start = start_on_first_use,
                                    .take_report = proxy_take_report,
                                    .lost = give_up,
                                    .channel = -1};
    proxy->wanted = job_view_listeners(arena, spec);
    if (spec->needs_credential)
        proxy->credential = random_hex(arena, CREDENTIAL_DIGITS, error);

    bool needed_now = spec->start_at_once || spec_adds_trust(spec) ||
                      proxy->wanted.count > LISTENER_FIRST_HOST_PORT ||
                      spec_captured_addresses(arena, spec).count > 0;
    if ((!spec->needs_credential || proxy->credential) &&
        job_view_write_files(arena, spec, &proxy->files, error) &&
        (!needed_now || start_helper(proxy, error)))
        return proxy;
    fail_to_start(proxy, error);
    return NULL;
}

ProxyListenerList proxy_listeners(const Proxy *proxy)
{
    return proxy->wanted;
}

ProxyFileList proxy_files(const Proxy *proxy)
{
    return proxy->files;
}

const char *proxy_folder(const Proxy *proxy)
{
    return spec_adds_trust(&proxy->spec) ? proxy->spec.folder : NULL;
}

const char *proxy_credential(const Proxy *proxy)
{
    return proxy->credential;
}

static bool serve(Proxy *proxy, Error *error)
{
    if (proxy->listeners.count != proxy->wanted.count)
        return error_set(error, "the jail made %zu of its %zu sockets", proxy->listeners.count,
                         proxy->wanted.count);
    Address address;
    if (!address_of_socket(proxy->listeners.items[LISTENER_PROXY], &address, &proxy->port))
        return error_errno(error, "cannot tell its port");
    if (proxy->helper.pid > 0)
        return hand_over_and_wait(proxy, error);
    list_each (fd, &proxy->listeners)
        if (!helper_start_when_readable(&proxy->helper, *fd, error))
            return false;
    return true;
}

bool proxy_serve(Proxy *proxy, struct event_base *events, IntList listeners,
                 const ProxyObserver *observer, Error *error)
{
    proxy->helper.events = events;
    proxy->listeners = listeners;
    proxy->observer = *observer;
    return serve(proxy, error) || fail_to_start(proxy, error);
}

void proxy_set_environment(const Proxy *proxy, Arena *arena, StringList *environment)
{
    job_view_set_environment(arena, &proxy->spec, proxy->port, proxy->credential, environment);
}

void proxy_answer(Proxy *proxy, uint32_t question, bool allow)
{
    AUTO_BUFFER Buffer body = {0};
    wire_put_number(&body, ORDER_ANSWER);
    wire_put_number(&body, question);
    wire_put_number(&body, allow);
    if (proxy->helper.pid > 0 && !proxy->stopping &&
        !channel_send(proxy->helper.channel, &body, NULL, 0, ORDER_MS, &proxy->failure))
        give_up(proxy, NULL);
}

void proxy_flush(Proxy *proxy)
{
    helper_flush(&proxy->helper);
}

void proxy_begin_stop(Proxy *proxy)
{
    proxy->observer.asked = NULL;
    if (proxy->stopping)
        return;
    proxy_flush(proxy);
    Error gone;
    proxy->stopping = proxy->helper.pid > 0 && order(proxy, ORDER_STOP, NULL, 0, &gone);
    if (proxy->stopping)
        helper_stop_watching(&proxy->helper);
}

NetworkTraffic proxy_stop(Proxy *proxy)
{
    proxy_begin_stop(proxy);
    if (proxy->stopping)
        helper_drain(&proxy->helper, clock_deadline(STOP_MS));
    end_helper(proxy);
    if (proxy->totals.proxy_died && proxy->failure.message[0])
        proxy->totals.proxy_failure = proxy->failure.message;
    return proxy->totals;
}
