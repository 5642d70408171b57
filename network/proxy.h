/* The supervisor's handle on the proxy, a confined process that is the job's only way out. */
#pragma once

#include "base/known_secret.h"
#include "network/rules.h"

struct event_base;

/* The job holds `stand_in`; the proxy restores `value` towards `hosts`. */
typedef struct {
    const char *name;
    const char *value;
    const char *stand_in;
    HostRuleList hosts;
    bool plaintext; /* restored without TLS too */
} Secret;

typedef LIST(Secret) SecretList;

/* An API at which `headers` may hold only the run's stand-ins. With a key of its own, the job could
 * upload to a stranger's account there. */
typedef struct {
    HostRule host;
    StringList headers;
} KeyGuard;

typedef struct {
    NetworkRules rules;
    SecretList secrets;
    ModelRules models;
    int meter_link; /* see meter_link(); it stays the caller's */
    LIST(KeyGuard) key_guards;
    bool inspect_all;
    bool allow_plaintext_secrets;
    bool must_check_addresses; /* else an upstream proxy also gets names that do not resolve here */
    HostRuleList never_inspected;
    StringList ca_files;      /* also trusted, upstream and in the job */
    const char *ca_cert_path; /* with the key: the user's CA, in place of the run's */
    const char *ca_key_path;
    uint16_t user_http_port; /* the user's own proxies on the host's loopback, or 0 */
    uint16_t user_socks_port;
    const StringList *caller_environment; /* names the corporate proxy and the trusted CAs */
    const char *caller_folder;            /* where its relative paths start, or NULL */
    bool own_namespace;                   /* the job has a network namespace, and mounts */
    bool needs_credential;                /* others on this host can reach the listeners */
    bool start_at_once;                   /* else with the first connection, where that is enough */
    const char *folder; /* made if the job needs CA bundles; other files lie beside it */
} ProxySpec;

/* A socket to bind where the job can reach it. Port 0 is any free one. */
typedef struct {
    const char *address;
    uint16_t port;
    bool datagram;
} ProxyListener;

/* A file that the job must find at `path`; only with `own_namespace`. */
typedef struct {
    const char *path;
    const char *source;
} ProxyFile;

typedef LIST(ProxyListener) ProxyListenerList;
typedef LIST(ProxyFile) ProxyFileList;

/* The remedies for what inspection itself stands in the way of. A host follows the first. */
#define REMEDY_NO_INSPECT "--no-inspect "
#define REMEDY_CA_CERT "--ca-cert FILE"

#define HTTP_STATUS_MOST 999

/* Holds no query string and no header value. Valid during the callback only. */
typedef struct {
    bool allowed;
    bool failed;          /* it was allowed, and did not work */
    bool waiting;         /* it was sent, and has no reply yet; another decision follows */
    bool unchecked;       /* it is for an upstream proxy, and we found no addresses to check */
    uint16_t status;      /* of the server's reply, or 0 */
    const char *protocol; /* "http", "connect", "socks", "direct" or "dns" */
    const char *host;
    uint16_t port;      /* 0 for "dns" */
    const char *method; /* this and `path` are NULL unless a request was read */
    const char *path;
    const char *reason; /* of a refusal, a failure or a remedy */
    const char *remedy; /* the option that would allow it, or NULL */
} NetworkDecision;

typedef struct {
    uint16_t status;
    uint64_t count;
} StatusCount;

typedef LIST(StatusCount) StatusCountList;

typedef struct {
    const char *host;
    uint16_t port;
    uint64_t count;
    StatusCountList statuses;
    uint64_t bytes_sent, bytes_received;
    const char *reason; /* as in NetworkDecision */
    const char *remedy;
} HostTraffic;

typedef LIST(HostTraffic) HostTrafficList;

/* Totals, bounded in size. */
typedef struct {
    HostTrafficList allowed; /* and reached */
    HostTrafficList failed;
    HostTrafficList denied;
    uint64_t unlisted;     /* decisions on hosts past the bound */
    const char *unchecked; /* the first host that an upstream proxy got unchecked, or NULL */
    bool proxy_died;
    const char *proxy_failure; /* why, if that is known; else NULL */
} NetworkTraffic;

typedef struct {
    void *context;
    void (*decided)(void *context, const NetworkDecision *decision);
    /* Once for each host and port; answer later with proxy_answer(). */
    void (*asked)(void *context, uint32_t question, const char *host, uint16_t port);
} ProxyObserver;

typedef struct Proxy Proxy;

/* The passwords in the proxy variables of the caller's environment. */
KnownSecretList proxy_known_secrets(Arena *arena, const StringList *caller_environment);

/* NULL on failure. Whatever follows, end it with proxy_stop(). */
Proxy *proxy_create(Arena *arena, const ProxySpec *spec, Error *error);
ProxyListenerList proxy_listeners(const Proxy *proxy);
ProxyFileList proxy_files(const Proxy *proxy);
const char *proxy_folder(const Proxy *proxy); /* which the job must see; NULL if none was made */

/* With `needs_credential`, what the listeners ask for; else NULL. A jail that diverts a connection
 * to the first listener starts it with the line "@CREDENTIAL ADDRESS PORT". */
const char *proxy_credential(const Proxy *proxy);

/* Takes the bound sockets, in the order of proxy_listeners(), and works from `events` in short
 * steps from then on. */
MUST_CHECK bool proxy_serve(Proxy *proxy, struct event_base *events, IntList listeners,
                            const ProxyObserver *observer, Error *error);

/* After proxy_serve(): replaces the proxy and CA variables in a job's environment. */
void proxy_set_environment(const Proxy *proxy, Arena *arena, StringList *environment);

void proxy_answer(Proxy *proxy, uint32_t question, bool allow);

/* Delivers the decisions that the proxy has made so far, without waiting for more. */
void proxy_flush(Proxy *proxy);

/* Once the job is dead: lets the proxy end while the caller does other work. */
void proxy_begin_stop(Proxy *proxy);

/* Ends the proxy in bounded time, and returns the totals, which lie in the arena. */
NetworkTraffic proxy_stop(Proxy *proxy);
