#include "network/server/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/platform.h"
#include "network/protocol.h"
#include "network/server/confine.h"
#include "network/server/connection.h"
#include "network/server/metering.h"

#define MOST_CONNECTIONS 4096
#define DESCRIPTORS_PER_CONNECTION 3 /* its two, and a share for listeners and the rest */
#define OTHER_DESCRIPTORS (2 * SPLICE_MOST_PIPES + 32)

/* A CI runner may cancel by signalling one process after another and waiting for each. So we tell
 * our parent, as does the binder, and go on serving: the job needs its network during the grace. */
static void pass_to_parent(int number)
{
    int saved = errno;
    kill(getppid(), number);
    errno = saved;
}

static bool arrange_signals(Error *error)
{
    struct sigaction passed = {.sa_handler = pass_to_parent, .sa_flags = SA_RESTART};
    struct sigaction ignored = {.sa_handler = SIG_IGN};
    if (sigaction(SIGTERM, &passed, NULL) < 0 || sigaction(SIGINT, &ignored, NULL) < 0 ||
        sigaction(SIGHUP, &ignored, NULL) < 0 || sigaction(SIGPIPE, &ignored, NULL) < 0)
        return error_errno(error, "cannot set up its signals");
    return true;
}

static size_t make_room_for_connections(void)
{
    static const rlim_t wanted = (rlim_t)MOST_CONNECTIONS * DESCRIPTORS_PER_CONNECTION;
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        struct rlimit raised = {limit.rlim_max < wanted ? limit.rlim_max : wanted, limit.rlim_max};
        if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
            limit = raised;
    }
    return (size_t)(limit.rlim_cur < wanted ? limit.rlim_cur : wanted) / DESCRIPTORS_PER_CONNECTION;
}

static bool receive_spec(Server *server, Error *error)
{
    AUTO_MESSAGE Message message = {0};
    if (channel_receive(PROXY_CHANNEL_FD, &message, -1) != CHANNEL_MESSAGE)
        return error_set(error, "it was sent no settings");
    WireReader reader = wire_reader(&server->arena, message.body.data, message.body.size);
    server->spec = protocol_get_spec(&reader);
    server->credential = wire_get_optional_text(&reader);
    server->parents = parents_find(&server->arena, &server->spec);
    return wire_finished(&reader) || error_set(error, "it cannot read its settings");
}

static void on_resolved(void *server)
{
    connections_wake_parked(server);
}

/* Stderr is for last words only. */
static void drop_message(int severity, const char *message)
{
    (void)severity, (void)message;
}

static bool make_event_loop(Server *server, Error *error)
{
    event_set_log_callback(drop_message);
    struct event_config *config = event_config_new();
    if (!config)
        return error_set(error, "cannot make an event loop");
    /* New events are looked for now and then, so that a fast download starves nothing. */
    if (event_config_require_features(config, EV_FEATURE_ET) == 0 &&
        event_config_set_max_dispatch_interval(config, NULL, 64, 0) == 0)
        server->events = event_base_new_with_config(config);
    event_config_free(config);
    if (!server->events)
        return error_set(error, "cannot make an event loop");
    server->resolver = resolver_create(server->events, on_resolved, server, error);
    return server->resolver && reporter_start(&server->reporter, server->events, error);
}

bool server_watch(Server *server, int fd, event_callback_fn callback, Error *error)
{
    struct event *event = arena_alloc(&server->arena, event_get_struct_event_size());
    if (event_assign(event, server->events, fd, EV_READ | EV_PERSIST, callback, server) < 0 ||
        event_add(event, NULL) < 0)
        return error_set(error, "cannot watch a socket");
    return true;
}

static OrderKind read_order_kind(WireReader *reader)
{
    OrderKind kind = (OrderKind)wire_get_number(reader, ORDER_STOP);
    return reader->failed ? ORDER_STOP : kind;
}

static bool receive_listeners(Arena *arena, IntList *sockets, Error *error)
{
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (channel_receive(PROXY_CHANNEL_FD, &message, -1) != CHANNEL_MESSAGE)
            break;
        WireReader reader = wire_reader(arena, message.body.data, message.body.size);
        OrderKind kind = read_order_kind(&reader);
        if (kind == ORDER_SERVE && sockets->count >= LISTENER_FIRST_HOST_PORT)
            return true;
        if (kind != ORDER_LISTEN)
            break;
        for (size_t i = 0; i < message.fd_count; i++)
            list_add(arena, sockets, fd_take(&message.fds[i]));
    }
    return error_set(error, "it was sent no sockets");
}

/* Some tools try only ::1 for "localhost". A host without IPv6 has no such tools to serve. */
static bool listen_for_host_port(Server *server, int socket)
{
    Address address;
    Endpoint captured;
    if (!address_of_socket(socket, &address, &captured.port))
        return false;
    captured.host = host_from_address(&address);
    int twin = binder_listen(&server->binder, &(Address)ADDRESS_LOOPBACK_V6, captured.port);
    return (twin < 0 || listeners_add(&server->listeners, server, twin, &captured)) &&
           listeners_add(&server->listeners, server, socket, &captured);
}

static bool start_listening(Server *server, Error *error)
{
    IntList sockets = {0};
    if (!receive_listeners(&server->arena, &sockets, error))
        return false;
    int own_port = sockets.items[LISTENER_PROXY];
    if (server->spec.own_namespace && !binder_enter(&server->binder, own_port, error))
        return false;
    bool listening = listeners_add(&server->listeners, server, own_port, &(Endpoint){0});
    for (size_t i = LISTENER_FIRST_HOST_PORT; listening && i < sockets.count; i++)
        listening = listen_for_host_port(server, sockets.items[i]);
    if (!listening)
        return error_errno(error, "cannot listen");
    return capture_start(server, sockets.items[LISTENER_DNS], error);
}

static bool take_answer(Server *server, WireReader *reader)
{
    uint64_t number = wire_get_number(reader, UINT32_MAX);
    bool yes = wire_get_number(reader, 1) != 0;
    if (!wire_finished(reader) || number >= server->questions.count)
        return false;
    server->questions.items[number].answer = yes ? ANSWER_YES : ANSWER_NO;
    connections_wake_parked(server);
    return true;
}

static void on_order(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    Server *server = context;
    ChannelStatus status = channel_receive(fd, &server->order, 0);
    if (status == CHANNEL_PENDING)
        return;
    WireReader reader = wire_reader(NULL, server->order.body.data, server->order.body.size);
    if (status == CHANNEL_CLOSED || read_order_kind(&reader) != ORDER_ANSWER ||
        !take_answer(server, &reader))
        event_base_loopbreak(server->events);
    message_clear(&server->order);
}

/* The binder is forked before any secret arrives, and nothing from the job is read until the
 * process is confined. */
static bool prepare(Server *server, bool own_namespace, Error *error)
{
    TAILQ_INIT(&server->connections);
    server->most_connections = make_room_for_connections();
    if (server->most_connections > OTHER_DESCRIPTORS)
        server->most_listeners = server->most_connections - OTHER_DESCRIPTORS;
    return confine_memory(error) && arrange_signals(error) &&
           (!own_namespace || binder_start(&server->binder, error)) &&
           receive_spec(server, error) && make_event_loop(server, error) &&
           metering_prepare(server, error) &&
           tls_prepare(&server->tls, &server->arena, &server->spec, error) &&
           confine_calls(error) && start_listening(server, error) &&
           server_watch(server, PROXY_CHANNEL_FD, on_order, error);
}

bool server_run(Server *server, bool own_namespace)
{
    Error error = {0};
    bool served = prepare(server, own_namespace, &error);
    if (served) {
        reporter_ready(&server->reporter);
        platform_trim_heap(); /* the bundles were made there */
        served =
            event_base_dispatch(server->events) == 0 || error_set(&error, "its event loop failed");
        connections_end_all(server);
    }
    binder_stop(&server->binder);
    if (!served)
        reporter_failure(&server->reporter, &error);
    reporter_flush(&server->reporter);
    return served;
}
