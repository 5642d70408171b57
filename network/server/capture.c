#include "network/server/capture.h"

#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "network/formats/dns_message.h"
#include "network/protocol.h"
#include "network/server/verdict.h"
#include "network/url.h"

#define DNS_MOST_BYTES 1500
#define ADDRESSES_PER_BLOCK 254 /* none ends in .0 or .255 */
#define BLOCKS 256

static bool is_usual_port(int port)
{
    return port == SSH_PORT || port == HTTP_PORT || port == HTTPS_PORT;
}

static void add_port(Arena *arena, IntList *ports, uint16_t port)
{
    list_each (known, ports)
        if (*known == port)
            return;
    if (port != 0)
        list_add(arena, ports, port);
}

static IntList captured_ports(Arena *arena, const NetworkRules *rules)
{
    IntList ports = {0};
    add_port(arena, &ports, HTTPS_PORT);
    add_port(arena, &ports, HTTP_PORT);
    add_port(arena, &ports, SSH_PORT);
    list_each (rule, &rules->allowed)
        add_port(arena, &ports, rule->port);
    list_each (rule, &rules->denied)
        add_port(arena, &ports, rule->port);
    list_each (rule, &rules->urls)
        add_port(arena, &ports, rule->host.port);
    return ports;
}

/* A port that the job holds on every address cannot be had, and stays the job's. */
static void listen_for(Server *server, Listeners *listeners, const Host *host,
                       const Address *address)
{
    list_each (port, &server->capture.ports) {
        Endpoint captured = {*host, (uint16_t)*port};
        if (!is_usual_port(*port) && verdict_on_endpoint(server, &captured).kind == VERDICT_REFUSED)
            continue;
        int fd = binder_listen(&server->binder, address, captured.port);
        if (fd >= 0 && !listeners_add(listeners, server, fd, &captured))
            return;
    }
}

static CapturedName *find_or_assign(Capture *capture, const Host *host)
{
    for (size_t i = 0; i < capture->assigned && i < CAPTURE_MOST_NAMES; i++)
        if (text_equal(capture->names[i].host.name, host->name))
            return &capture->names[i];

    size_t number = capture->assigned++;
    CapturedName *name = &capture->names[number % CAPTURE_MOST_NAMES];
    listeners_close(&name->listeners);
    name->host = *host;
    name->address =
        address_from_v4((const uint8_t[]){127, 78, (uint8_t)(number / ADDRESSES_PER_BLOCK % BLOCKS),
                                          (uint8_t)(number % ADDRESSES_PER_BLOCK + 1)});
    return name;
}

/* Listeners get a share of the descriptors, so that lookups leave enough for connections. The name
 * that gives up its listeners keeps its address, and gets them back with its next lookup. */
static void make_room_for_listeners(Server *server)
{
    Capture *capture = &server->capture;
    while (server->listener_count + capture->ports.count > server->most_listeners) {
        CapturedName *oldest = NULL;
        for (CapturedName *name = capture->names; name < capture->names + CAPTURE_MOST_NAMES;
             name++)
            if (!SLIST_EMPTY(&name->listeners) && (!oldest || name->asked < oldest->asked))
                oldest = name;
        if (!oldest)
            return;
        listeners_close(&oldest->listeners);
    }
}

static const Address *assign_address(Server *server, const Host *host)
{
    CapturedName *name = find_or_assign(&server->capture, host);
    name->asked = ++server->capture.lookups;
    if (SLIST_EMPTY(&name->listeners)) {
        make_room_for_listeners(server);
        listen_for(server, &name->listeners, host, &name->address);
    }
    return &name->address;
}

void capture_restore_name(const Capture *capture, Host *host)
{
    Address address;
    if (!address_parse(host->name, &address))
        return;
    for (size_t i = 0; i < capture->assigned && i < CAPTURE_MOST_NAMES; i++)
        if (memcmp(&capture->names[i].address, &address, sizeof address) == 0)
            *host = capture->names[i].host;
}

/* A resolver asks for both families, which counts once. The name of an address is looked up with no
 * wish to connect. */
static bool is_worth_recording(const DnsQuery *query)
{
    return query->type != DNS_TYPE_AAAA && query->type != DNS_TYPE_PTR;
}

/* Unless a rule spells one of these out. */
static bool is_the_jobs_own(const Server *server, const char *name)
{
    if (!text_ends_with(name, ".localhost") && !text_equal(name, server->capture.own_name.name))
        return host_is_local(name);
    return !network_names_host(&server->spec.rules, name);
}

/* NULL if the name is refused. A question about it is put only once the job connects. */
static const Address *answer(Server *server, const DnsQuery *query)
{
    static const Address loopback = ADDRESS_LOOPBACK_V4;
    const char *name = query->name.name;
    if (name[0] == '\0')
        return NULL;
    if (is_the_jobs_own(server, name))
        return &loopback;

    Endpoint any_port = {.host = query->name};
    Verdict verdict = verdict_on_endpoint(server, &any_port);
    if (verdict.kind != VERDICT_REFUSED)
        return assign_address(server, &query->name);
    if (is_worth_recording(query)) {
        AUTO_ARENA Arena arena = {0};
        reporter_decision(
            &server->reporter,
            &(NetworkDecision){.protocol = "dns",
                               .host = name,
                               .reason = verdict.reason,
                               .remedy = verdict_remedy(&arena, server, &verdict, &any_port)});
    }
    return NULL;
}

static void on_query(evutil_socket_t fd, short what, void *server)
{
    (void)what;
    char bytes[DNS_MOST_BYTES];
    SocketAddress peer = {.size = sizeof peer.v6};
    ssize_t size = recvfrom(fd, bytes, sizeof bytes, 0, &peer.any, &peer.size);
    DnsQuery query;
    if (size <= 0 || !dns_parse_query(bytes, (size_t)size, &query))
        return;
    AUTO_BUFFER Buffer reply = {0};
    dns_put_reply(&reply, bytes, &query, answer(server, &query));
    (void)sendto(fd, reply.data, reply.size, 0, &peer.any, peer.size);
}

bool capture_start(Server *server, int dns_socket, Error *error)
{
    Capture *capture = &server->capture;
    capture->ports = captured_ports(&server->arena, &server->spec.rules);
    capture->own_name = host_of_this_machine();

    StringList addresses = spec_captured_addresses(&server->arena, &server->spec);
    list_each (text, &addresses) {
        Address address;
        if (!address_parse(*text, &address))
            continue;
        Host host = host_from_address(&address);
        listen_for(server, &capture->fixed, &host, &address);
    }
    return fd_set_nonblocking(dns_socket, error) &&
           server_watch(server, dns_socket, on_query, error);
}
