/* What the rules and the answers so far say about a host, and whether it is inspected. */
#pragma once

#include "network/server/server.h"

typedef enum {
    VERDICT_REFUSED,
    VERDICT_OPEN, /* a question must be put, or awaits its answer */
    VERDICT_ALLOWED,
    VERDICT_ALLOWED_BY_URL,
} VerdictKind;

typedef struct {
    VerdictKind kind;
    const char *reason; /* of a refusal */
    bool allowable;     /* by one more rule */
} Verdict;

Verdict verdict_on_endpoint(const Server *server, const Endpoint *target);
const char *verdict_remedy(Arena *arena, const Server *server, const Verdict *verdict,
                           const Endpoint *target);

/* For VERDICT_OPEN: puts the question, unless it has been put. */
void verdict_ask(Server *server, const Endpoint *target);

typedef enum {
    SCRUTINY_NONE,      /* a service on the host's loopback: its bytes are not looked at */
    SCRUTINY_NAMES,     /* the TLS server name and plain HTTP's Host must agree */
    SCRUTINY_INSPECTED, /* TLS is opened too; other protocols, such as ssh, pass */
    SCRUTINY_ONLY_HTTP, /* and nothing else passes */
} Scrutiny;

Scrutiny verdict_scrutiny(const Server *server, const Endpoint *target, VerdictKind kind);
bool verdict_has_secret(const Server *server, const Endpoint *target);

/* The option that passes the target's TLS untouched; NULL if its rules need it opened. */
const char *verdict_exemption(Arena *arena, const Server *server, const Endpoint *target);
