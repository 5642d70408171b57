/* Which hosts and requests are allowed. Pure: nothing here resolves or dials. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/list.h"
#include "network/address.h"
#include "network/host.h"

typedef struct {
    const char *host;   /* canonical: a name, "*.name", "*" or an address */
    uint16_t port;      /* 0: every port */
    const char *origin; /* where the rule came from, for messages */
} HostRule;

/* Stands for the requests with which git fetches, and not for those with which it pushes. */
#define METHOD_GIT_FETCH "GIT-FETCH"

/* A host that a URL rule names is held to its URL rules, even if a HostRule allows it. */
typedef struct {
    StringList methods; /* in upper case; "*" is any */
    HostRule host;
    bool tls;
    const char *path_glob; /* "*" is any text, slashes too; with a "?" it covers the query */
} UrlRule;

/* The address to dial for a name, whatever its class. */
typedef struct {
    const char *name;
    const char *address;
} HostAddress;

typedef LIST(HostRule) HostRuleList;
typedef LIST(UrlRule) UrlRuleList;
typedef LIST(HostAddress) HostAddressList;

typedef struct {
    HostRuleList allowed;
    HostRuleList denied;
    HostRuleList private_allowed; /* these may resolve to a private address */
    UrlRuleList urls;
    HostAddressList addresses;
    IntList host_ports;    /* on the host's loopback */
    StringList registries; /* "HOST=PRESET": allow nothing, but a refusal names the preset */
    bool learn;
    bool ask; /* about a host that no rule names */
} NetworkRules;

/* What applies at a model's API, whichever rule allowed it. */
typedef struct {
    HostRuleList apis;
    StringList allowed_tools; /* of --allow-provider-tool; one that starts with "/" is a path */
    bool budgeted;
} ModelRules;

bool model_rules_cover(const ModelRules *rules, const char *host, uint16_t port);

/* These take one entry as people write it, and fail with the value and a right spelling. */
MUST_CHECK bool host_rule_parse(Arena *arena, const char *text, HostRule *rule, Error *error);
MUST_CHECK bool url_rule_parse(Arena *arena, const char *text, UrlRule *rule, Error *error);
MUST_CHECK bool host_address_parse(Arena *arena, const char *text, HostAddress *entry,
                                   Error *error);

const char *host_rule_text(Arena *arena, const HostRule *rule);
const char *url_rule_text(Arena *arena, const UrlRule *rule);

/* From here on `host` is canonical, and port 0 asks about any port. */
bool host_rule_covers(const HostRule *rule, const char *host, uint16_t port);
const HostRule *host_rules_find(const HostRuleList *list, const char *host, uint16_t port);

typedef enum {
    HOST_DENIED,
    HOST_UNLISTED,
    HOST_ALLOWED,
    HOST_ALLOWED_BY_URL, /* for some requests */
} HostDecision;

typedef struct {
    HostDecision decision;
    const HostRule *rule; /* NULL if none decided */
} HostVerdict;

HostVerdict network_judge_host(const NetworkRules *rules, const char *host, uint16_t port);

/* Whether any host could be let through, the services of `host_ports` apart. */
bool network_may_open(const NetworkRules *rules);

/* Whether a rule other than "*" allows the host. */
bool network_names_host(const NetworkRules *rules, const char *host);

/* Whether this is a service on the host's loopback that `host_ports` opens. */
bool network_is_host_port(const NetworkRules *rules, const char *host, uint16_t port);

/* The address that `addresses` gives for a name, or NULL. */
const char *network_fixed_address(const NetworkRules *rules, const char *host);

/* By a rule that spells the address out, whatever name led to it. */
bool network_denies_address(const NetworkRules *rules, const Address *address, uint16_t port);

/* Whether an allowed host may be dialled at an address that it resolved to. */
bool network_allows_address(const NetworkRules *rules, const char *host, uint16_t port,
                            const Address *address);

typedef struct {
    const char *host;
    uint16_t port;
    bool tls;
    const char *method;
    const char *path;  /* from url_normalize_path() */
    const char *query; /* without the "?"; NULL if there is none */
} UrlRequest;

/* The path of the repository, if this is one of the requests of METHOD_GIT_FETCH; else NULL. */
const char *network_fetched_repository(Arena *arena, const UrlRequest *request);

/* The rule that permits a request, or NULL. */
const UrlRule *network_find_url_rule(const NetworkRules *rules, const UrlRequest *request);
