#include "runner/results/suggestion.h"

#include <string.h>

#include "base/text.h"
#include "network/host.h"
#include "runner/results/fields.h"

#define DOMAINS_KEY "sandbox.network.allowedDomains"
#define HOST_PORT_KEY "sbxRun.hostPort"
#define HTTP_PORT 80
#define HTTPS_PORT 443

/* The options that the proxy names as remedies, and their keys in settings. */
static const struct {
    const char *option;
    const char *key;
} KEYS[] = {
    {"--allow-domain ", DOMAINS_KEY},
    {"--allow-url ", "sbxRun.allowUrl"},
    {"--allow-private-host ", "sbxRun.allowPrivateHost"},
    {"--allow-provider-tool ", "sbxRun.allowProviderTool"},
    {"--host-port ", HOST_PORT_KEY},
    {"--preset ", "sbxRun.preset"},
};

static json_t *list_at(Arena *arena, json_t *settings, const char *key)
{
    StringList parts = strings_split(arena, key, ".");
    json_t *place = settings;
    for (size_t i = 0; i < parts.count; i++) {
        if (!json_object_get(place, parts.items[i]))
            json_object_set_new(place, parts.items[i],
                                i + 1 < parts.count ? json_object() : json_array());
        place = json_object_get(place, parts.items[i]);
    }
    return place;
}

typedef struct {
    Arena *arena;
    json_t *settings;
    const KnownSecretList *secrets;
} Suggestion;

static void suggest(const Suggestion *suggestion, const char *key, const char *text)
{
    if (strstr(text, REDACTED) || known_secrets_in_text(suggestion->secrets, text))
        return;
    uint64_t port;
    bool numeric = text_equal(key, HOST_PORT_KEY) && text_to_u64(text, &port);
    json_auto_t *value = numeric ? value_of_count(port) : json_string(text);
    json_t *list = list_at(suggestion->arena, suggestion->settings, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return;
    json_array_append(list, value);
}

/* A glob would allow more than was asked for, and the job chooses the paths. */
static void suggest_remedy(const Suggestion *suggestion, const char *remedy)
{
    for (size_t i = 0; i < ARRAY_COUNT(KEYS); i++) {
        const char *word = text_after(remedy, KEYS[i].option);
        if (!word || strchr(word, '*'))
            continue;
        StringList unquoted = strings_split(suggestion->arena, word, "'");
        if (unquoted.count == 1)
            suggest(suggestion, KEYS[i].key, unquoted.items[0]);
    }
}

/* A host that a rule already allows keeps that rule; one allowed for some requests is not widened.
 */
static void suggest_reached(const Suggestion *suggestion, const NetworkRules *rules,
                            const json_t *entry)
{
    Arena *arena = suggestion->arena;
    const char *host = field_text(entry, "host");
    uint16_t port = (uint16_t)field_count(entry, "port");
    HostVerdict verdict = network_judge_host(rules, host, port);
    HostRule learned = {.host = host, .port = port == HTTP_PORT || port == HTTPS_PORT ? 0 : port};
    if (verdict.decision == HOST_ALLOWED && verdict.rule)
        suggest(suggestion, DOMAINS_KEY, host_rule_text(arena, verdict.rule));
    else if (host_is_local(host))
        suggest(suggestion, HOST_PORT_KEY, arena_format(arena, "%u", (unsigned)port));
    else if (verdict.decision == HOST_ALLOWED || verdict.decision == HOST_UNLISTED)
        suggest(suggestion, DOMAINS_KEY, host_rule_text(arena, &learned));
}

json_t *suggest_settings(const json_t *report, const NetworkRules *rules,
                         const KnownSecretList *secrets)
{
    const json_t *network = json_object_get(report, "network");
    const json_t *allowed = json_object_get(network, "allowed");
    const json_t *failed = json_object_get(network, "failed");
    const json_t *denied = json_object_get(network, "denied");
    bool has_remedy = false;
    for (size_t i = 0; i < json_array_size(denied); i++) {
        const char *remedy = field_text(json_array_get(denied, i), "remedy");
        for (size_t k = 0; k < ARRAY_COUNT(KEYS); k++)
            has_remedy = has_remedy || text_starts_with(remedy, KEYS[k].option);
    }
    if (!rules->learn && !has_remedy)
        return NULL;
    AUTO_ARENA Arena arena = {0};
    json_t *settings = json_object();
    list_at(&arena, settings, DOMAINS_KEY);
    Suggestion suggestion = {&arena, settings, secrets};
    for (size_t i = 0; i < json_array_size(allowed); i++)
        suggest_reached(&suggestion, rules, json_array_get(allowed, i));
    for (size_t i = 0; i < json_array_size(failed); i++)
        suggest_reached(&suggestion, rules, json_array_get(failed, i));
    for (size_t i = 0; i < json_array_size(denied); i++)
        suggest_remedy(&suggestion, field_text(json_array_get(denied, i), "remedy"));
    return settings;
}
