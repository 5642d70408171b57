/* c-ares speaks DNS: it asks the servers in their order, searches the suffixes and turns to TCP.
 * It would open the hosts file for each name, which the confined proxy cannot, so that is read
 * once.
 */
#include "network/server/resolver.h"

#define CARES_NO_DEPRECATED /* their successors are not in c-ares 1.18 */
#include <ares.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "network/hosts_file.h"

#define MOST_NAMES 256
#define KEEP_FOUND_MS 10000
#define KEEP_MISSING_MS 1000
#define SETTINGS_MOST_BYTES ((size_t)64 << 10)

/* The C library's defaults. */
#define SERVER_TIMEOUT_MS 5000
#define SERVER_TRIES 2

typedef struct {
    Resolver *resolver;
    Host host;
    Addresses addresses;
    int64_t expires;
    size_t retries; /* after a search that broke off */
    bool pending, silent;
} Entry;

typedef LIST(struct event *) Watches;

struct Resolver {
    Arena arena;
    HostAddressList hosts;
    StringList suffixes;
    ares_channel channel;
    struct event_base *events;
    struct event *timer;
    Watches watches;
    void (*resolved)(void *);
    void *context;
    LIST(Entry *) entries;
};

static void set_timer(Resolver *resolver)
{
    struct timeval wait;
    if (ares_timeout(resolver->channel, NULL, &wait))
        evtimer_add(resolver->timer, &wait);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    Resolver *resolver = context;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

/* A socket that cannot be watched makes its queries time out. */
static void watch_socket(void *context, ares_socket_t fd, int readable, int writable)
{
    Resolver *resolver = context;
    Watches *watches = &resolver->watches;
    size_t kept = 0;
    list_each (watch, watches) {
        if (event_get_fd(*watch) == fd)
            event_free(*watch);
        else
            watches->items[kept++] = *watch;
    }
    watches->count = kept;

    short what = (short)((readable ? EV_READ : 0) | (writable ? EV_WRITE : 0) | EV_PERSIST);
    struct event *watch =
        readable || writable ? event_new(resolver->events, fd, what, on_event, resolver) : NULL;
    if (!watch)
        return;
    list_add(&resolver->arena, watches, watch);
    event_add(watch, NULL);
}

/* c-ares does not tell its search list. The last line that gives one counts. */
static StringList read_suffixes(Arena *arena)
{
    StringList suffixes = {0};
    AUTO_BUFFER Buffer text = {0};
    Error unreadable;
    if (!file_read(AT_FDCWD, "/etc/resolv.conf", SETTINGS_MOST_BYTES, &text, &unreadable))
        return suffixes;
    StringList lines = strings_split(arena, buffer_text(&text), "\n");
    list_each (line, &lines)
        if (text_starts_with(*line, "search") || text_starts_with(*line, "domain"))
            suffixes = strings_split(arena, *line + strcspn(*line, " \t"), " \t\r");
    return suffixes;
}

Resolver *resolver_create(struct event_base *events, void (*resolved)(void *), void *context,
                          Error *error)
{
    Resolver *resolver = memory_alloc(sizeof *resolver);
    resolver->events = events;
    resolver->resolved = resolved;
    resolver->context = context;
    resolver->hosts = hosts_file_read(&resolver->arena);
    resolver->suffixes = read_suffixes(&resolver->arena);
    resolver->timer = evtimer_new(events, on_event, resolver);

    char only_dns[] = "b";
    struct ares_options options = {.timeout = SERVER_TIMEOUT_MS,
                                   .tries = SERVER_TRIES,
                                   .lookups = only_dns,
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = resolver};
    int status = resolver->timer ? ares_library_init(ARES_LIB_INIT_ALL) : ARES_ENOMEM;
    if (status == ARES_SUCCESS)
        status = ares_init_options(&resolver->channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                                       ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS)
        return resolver;
    error_set(error, "cannot make a resolver: %s", ares_strerror(status));
    if (resolver->timer)
        event_free(resolver->timer);
    arena_free(&resolver->arena);
    free(resolver);
    return NULL;
}

/* Each family gets half of the room, and IPv4 comes first: CI machines seldom have IPv6. */
static void add_address(Addresses *addresses, const Address *address)
{
    size_t v4 = 0;
    while (v4 < addresses->count && address_is_v4(&addresses->items[v4]))
        v4++;
    bool is_v4 = address_is_v4(address);
    if ((is_v4 ? v4 : addresses->count - v4) == RESOLVER_MOST_ADDRESSES / 2)
        return;
    size_t place = is_v4 ? v4 : addresses->count;
    for (size_t i = addresses->count++; i > place; i--)
        addresses->items[i] = addresses->items[i - 1];
    addresses->items[place] = *address;
}

static void settle(Entry *entry)
{
    bool found = entry->addresses.count > 0;
    entry->pending = false;
    entry->silent = entry->silent && !found;
    entry->expires = clock_deadline(found ? KEEP_FOUND_MS : KEEP_MISSING_MS);
    entry->resolver->resolved(entry->resolver->context);
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *found);

static void ask(Entry *entry, const char *name)
{
    struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(entry->resolver->channel, name, NULL, &hints, on_answer, entry);
}

/* c-ares ends a search at a suffix whose servers fail, where the C library goes on. So each of the
 * search's names is then asked for by itself, and the bare one last. */
static void ask_next_alone(Entry *entry)
{
    AUTO_ARENA Arena arena = {0};
    const StringList *suffixes = &entry->resolver->suffixes;
    size_t next = entry->retries++;
    const char *name = entry->host.name;
    if (next < suffixes->count)
        name = arena_format(&arena, "%s.%s", name, suffixes->items[next]);
    ask(entry, text_ends_with(name, ".") ? name : arena_format(&arena, "%s.", name));
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    Entry *entry = context;
    Address address;
    uint16_t port;
    for (struct ares_addrinfo_node *node = found ? found->nodes : NULL; node; node = node->ai_next)
        if (address_from_socket(node->ai_addr, &address, &port))
            add_address(&entry->addresses, &address);
    if (found)
        ares_freeaddrinfo(found);

    size_t suffixes = entry->resolver->suffixes.count;
    if (status == ARES_ETIMEOUT && entry->retries < suffixes)
        entry->retries = suffixes; /* each further suffix could take as long */
    bool broke_off = entry->retries > 0 || (status != ARES_ENOTFOUND && status != ARES_ENODATA);
    if (entry->addresses.count == 0 && broke_off && suffixes > 0 && entry->retries <= suffixes)
        ask_next_alone(entry);
    else
        settle(entry);
}

static void start_lookup(Entry *entry)
{
    Resolver *resolver = entry->resolver;
    Address address;
    list_each (known, &resolver->hosts)
        if (strcasecmp(known->name, entry->host.name) == 0 &&
            address_parse(known->address, &address))
            add_address(&entry->addresses, &address);
    if (entry->addresses.count > 0) {
        settle(entry);
        return;
    }
    ask(entry, entry->host.name);
    set_timer(resolver);
}

static Entry *find_entry(Resolver *resolver, const Host *host)
{
    list_each (entry, &resolver->entries)
        if (text_equal((*entry)->host.name, host->name))
            return *entry;
    return NULL;
}

/* A new entry, else the oldest; NULL if all are pending. */
static Entry *spare_entry(Resolver *resolver)
{
    if (resolver->entries.count < MOST_NAMES) {
        Entry *entry = arena_alloc(&resolver->arena, sizeof *entry);
        list_add(&resolver->arena, &resolver->entries, entry);
        return entry;
    }
    Entry *oldest = NULL;
    list_each (entry, &resolver->entries)
        if (!(*entry)->pending && (!oldest || (*entry)->expires < oldest->expires))
            oldest = *entry;
    return oldest;
}

bool resolver_look_up(Resolver *resolver, const Host *host, Addresses *addresses)
{
    Entry *known = find_entry(resolver, host);
    Entry *entry = known ? known : spare_entry(resolver);
    if (!entry || entry->pending)
        return false;
    if (!known || clock_left(entry->expires) == 0) {
        bool silent = known && known->silent;
        *entry = (Entry){.resolver = resolver, .host = *host, .pending = true, .silent = silent};
        start_lookup(entry);
    }
    *addresses = entry->addresses;
    return !entry->pending;
}

void resolver_mark_silent(Resolver *resolver, const Host *host)
{
    Entry *entry = find_entry(resolver, host);
    if (entry)
        entry->silent = true;
}

bool resolver_is_silent(Resolver *resolver, const Host *host)
{
    const Entry *entry = find_entry(resolver, host);
    return entry && entry->silent;
}
