#include "network/server/verdict.h"

#include "base/environment.h"
#include "base/text.h"
#include "network/exemptions.h"
#include "network/server/secrets.h"
#include "network/url.h"

#define MOST_QUESTIONS 256

/* An answer holds for one port. Port 0 is a lookup, which any question that is not denied serves.
 */
static const Question *find_question(const Server *server, const Endpoint *target)
{
    list_each (question, &server->questions)
        if (text_equal(question->target.host.name, target->host.name) &&
            (target->port ? question->target.port == target->port : question->answer != ANSWER_NO))
            return question;
    return NULL;
}

static Verdict verdict_on_unlisted(const Server *server, const Endpoint *target)
{
    const NetworkRules *rules = &server->spec.rules;
    /* Neither learning nor an answer opens another port of a host that has URL rules. */
    bool narrowed = network_judge_host(rules, target->host.name, 0).decision == HOST_ALLOWED_BY_URL;
    if (narrowed)
        return (Verdict){VERDICT_REFUSED, "no URL rule allows this port", false};
    if (rules->learn)
        return (Verdict){.kind = VERDICT_ALLOWED};

    const Question *question = find_question(server, target);
    if (question && question->answer == ANSWER_NO)
        return (Verdict){VERDICT_REFUSED, "not on the allowlist, and the answer was no", true};
    if (question)
        return (Verdict){.kind = question->answer == ANSWER_YES ? VERDICT_ALLOWED : VERDICT_OPEN};
    if (rules->ask && server->questions.count < MOST_QUESTIONS)
        return (Verdict){.kind = VERDICT_OPEN};
    return (Verdict){VERDICT_REFUSED, "not on the allowlist", true};
}

Verdict verdict_on_endpoint(const Server *server, const Endpoint *target)
{
    switch (network_judge_host(&server->spec.rules, target->host.name, target->port).decision) {
    case HOST_ALLOWED:
        return (Verdict){.kind = VERDICT_ALLOWED};
    case HOST_ALLOWED_BY_URL:
        return (Verdict){.kind = VERDICT_ALLOWED_BY_URL};
    case HOST_UNLISTED:
        return verdict_on_unlisted(server, target);
    case HOST_DENIED:
        break;
    }
    return (Verdict){VERDICT_REFUSED, "denied by --deny-domain or deniedDomains", false};
}

static bool is_web_port(uint16_t port)
{
    return port == HTTP_PORT || port == HTTPS_PORT;
}

const char *verdict_remedy(Arena *arena, const Server *server, const Verdict *verdict,
                           const Endpoint *target)
{
    if (!verdict->allowable)
        return NULL;
    if (host_is_local(target->host.name))
        return arena_format(arena, "--host-port %u", (unsigned)target->port);
    /* All of a registry's host would take uploads too. */
    const char *preset = environment_get(&server->spec.rules.registries, target->host.name);
    if (preset && (target->port == 0 || target->port == HTTPS_PORT))
        return arena_format(arena, "--preset %s", preset);
    uint16_t port = is_web_port(target->port) ? 0 : target->port;
    return arena_format(arena, "--allow-domain %s", endpoint_text(target->host.name, port).text);
}

void verdict_ask(Server *server, const Endpoint *target)
{
    if (find_question(server, target))
        return;
    reporter_question(&server->reporter, (uint32_t)server->questions.count, target);
    list_add(&server->arena, &server->questions, (Question){*target, ANSWER_AWAITED});
}

Scrutiny verdict_scrutiny(const Server *server, const Endpoint *target, VerdictKind kind)
{
    const ProxySpec *spec = &server->spec;
    if (kind == VERDICT_ALLOWED_BY_URL)
        return SCRUTINY_ONLY_HTTP;
    if (exemptions_find(spec, target->host.name, target->port))
        return SCRUTINY_NAMES;

    if (model_rules_cover(&spec->models, target->host.name, target->port))
        return SCRUTINY_ONLY_HTTP;
    if (key_guards_cover(spec, target->host.name, target->port) && target->port != SSH_PORT)
        return SCRUTINY_ONLY_HTTP;

    bool has_secret = verdict_has_secret(server, target);
    if (!has_secret && network_is_host_port(&spec->rules, target->host.name, target->port))
        return SCRUTINY_NONE;
    if (!has_secret && !spec->inspect_all)
        return SCRUTINY_NAMES;
    return is_web_port(target->port) ? SCRUTINY_ONLY_HTTP : SCRUTINY_INSPECTED;
}

bool verdict_has_secret(const Server *server, const Endpoint *target)
{
    list_each (secret, &server->spec.secrets)
        if (secret_belongs_to(secret, target))
            return true;
    return false;
}

const char *verdict_exemption(Arena *arena, const Server *server, const Endpoint *target)
{
    if (verdict_has_secret(server, target) ||
        key_guards_cover(&server->spec, target->host.name, target->port) ||
        verdict_on_endpoint(server, target).kind == VERDICT_ALLOWED_BY_URL)
        return NULL;
    uint16_t port = target->port == HTTPS_PORT ? 0 : target->port;
    return arena_format(arena, REMEDY_NO_INSPECT "%s", endpoint_text(target->host.name, port).text);
}
