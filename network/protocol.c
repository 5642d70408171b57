#include "network/protocol.h"

#include <unistd.h>

#define MOST_CAPTURED_ADDRESSES 64

/* Each item of a list takes at least a byte, which bounds what a count can claim. */
static size_t get_count(WireReader *reader)
{
    return (size_t)wire_get_number(reader, reader->left);
}

static bool get_flag(WireReader *reader)
{
    return wire_get_number(reader, 1) != 0;
}

static uint16_t get_port(WireReader *reader)
{
    return (uint16_t)wire_get_number(reader, UINT16_MAX);
}

static void put_host_rule(Buffer *buffer, const HostRule *rule)
{
    wire_put_text(buffer, rule->host);
    wire_put_number(buffer, rule->port);
}

static HostRule get_host_rule(WireReader *reader)
{
    HostRule rule = {.host = wire_get_text(reader)};
    rule.port = get_port(reader);
    return rule;
}

static void put_host_rules(Buffer *buffer, const HostRuleList *rules)
{
    wire_put_number(buffer, rules->count);
    list_each (rule, rules)
        put_host_rule(buffer, rule);
}

static HostRuleList get_host_rules(WireReader *reader)
{
    HostRuleList rules = {0};
    for (size_t left = get_count(reader); left > 0; left--)
        list_add(reader->arena, &rules, get_host_rule(reader));
    return rules;
}

static void put_url_rule(Buffer *buffer, const UrlRule *rule)
{
    wire_put_strings(buffer, &rule->methods);
    put_host_rule(buffer, &rule->host);
    wire_put_number(buffer, rule->tls);
    wire_put_text(buffer, rule->path_glob);
}

static UrlRule get_url_rule(WireReader *reader)
{
    UrlRule rule = {.methods = wire_get_strings(reader)};
    rule.host = get_host_rule(reader);
    rule.tls = get_flag(reader);
    rule.path_glob = wire_get_text(reader);
    return rule;
}

static void put_rules(Buffer *buffer, const NetworkRules *rules)
{
    put_host_rules(buffer, &rules->allowed);
    put_host_rules(buffer, &rules->denied);
    put_host_rules(buffer, &rules->private_allowed);
    wire_put_number(buffer, rules->urls.count);
    list_each (rule, &rules->urls)
        put_url_rule(buffer, rule);
    wire_put_number(buffer, rules->addresses.count);
    list_each (entry, &rules->addresses) {
        wire_put_text(buffer, entry->name);
        wire_put_text(buffer, entry->address);
    }
    wire_put_number(buffer, rules->host_ports.count);
    list_each (port, &rules->host_ports)
        wire_put_number(buffer, (uint64_t)*port);
    wire_put_strings(buffer, &rules->registries);
    wire_put_number(buffer, rules->learn);
    wire_put_number(buffer, rules->ask);
}

static NetworkRules get_rules(WireReader *reader)
{
    NetworkRules rules = {.allowed = get_host_rules(reader)};
    rules.denied = get_host_rules(reader);
    rules.private_allowed = get_host_rules(reader);
    for (size_t left = get_count(reader); left > 0; left--)
        list_add(reader->arena, &rules.urls, get_url_rule(reader));
    for (size_t left = get_count(reader); left > 0; left--) {
        const char *name = wire_get_text(reader);
        list_add(reader->arena, &rules.addresses, (HostAddress){name, wire_get_text(reader)});
    }
    for (size_t left = get_count(reader); left > 0; left--)
        list_add(reader->arena, &rules.host_ports, get_port(reader));
    rules.registries = wire_get_strings(reader);
    rules.learn = get_flag(reader);
    rules.ask = get_flag(reader);
    return rules;
}

static void put_secret(Buffer *buffer, const Secret *secret)
{
    wire_put_text(buffer, secret->name);
    wire_put_text(buffer, secret->value);
    wire_put_text(buffer, secret->stand_in);
    put_host_rules(buffer, &secret->hosts);
    wire_put_number(buffer, secret->plaintext);
}

static Secret get_secret(WireReader *reader)
{
    Secret secret = {.name = wire_get_text(reader)};
    secret.value = wire_get_text(reader);
    secret.stand_in = wire_get_text(reader);
    secret.hosts = get_host_rules(reader);
    secret.plaintext = get_flag(reader);
    return secret;
}

void protocol_put_spec(Buffer *buffer, const ProxySpec *spec)
{
    put_rules(buffer, &spec->rules);
    put_host_rules(buffer, &spec->models.apis);
    wire_put_strings(buffer, &spec->models.allowed_tools);
    wire_put_number(buffer, spec->models.budgeted);
    wire_put_number(buffer, spec->secrets.count);
    list_each (secret, &spec->secrets)
        put_secret(buffer, secret);
    wire_put_number(buffer, spec->key_guards.count);
    list_each (guard, &spec->key_guards) {
        put_host_rule(buffer, &guard->host);
        wire_put_strings(buffer, &guard->headers);
    }
    wire_put_number(buffer, spec->inspect_all);
    wire_put_number(buffer, spec->allow_plaintext_secrets);
    wire_put_number(buffer, spec->must_check_addresses);
    put_host_rules(buffer, &spec->never_inspected);
    wire_put_strings(buffer, &spec->ca_files);
    wire_put_optional_text(buffer, spec->ca_cert_path);
    wire_put_optional_text(buffer, spec->ca_key_path);
    wire_put_number(buffer, spec->user_http_port);
    wire_put_number(buffer, spec->user_socks_port);
    wire_put_strings(buffer, spec->caller_environment);
    wire_put_optional_text(buffer, spec->caller_folder);
    wire_put_number(buffer, spec->own_namespace);
    wire_put_text(buffer, spec->folder);
}

ProxySpec protocol_get_spec(WireReader *reader)
{
    ProxySpec spec = {.rules = get_rules(reader)};
    spec.models.apis = get_host_rules(reader);
    spec.models.allowed_tools = wire_get_strings(reader);
    spec.models.budgeted = get_flag(reader);
    for (size_t left = get_count(reader); left > 0; left--)
        list_add(reader->arena, &spec.secrets, get_secret(reader));
    for (size_t left = get_count(reader); left > 0; left--) {
        HostRule host = get_host_rule(reader);
        list_add(reader->arena, &spec.key_guards, (KeyGuard){host, wire_get_strings(reader)});
    }
    spec.inspect_all = get_flag(reader);
    spec.allow_plaintext_secrets = get_flag(reader);
    spec.must_check_addresses = get_flag(reader);
    spec.never_inspected = get_host_rules(reader);
    spec.ca_files = wire_get_strings(reader);
    spec.ca_cert_path = wire_get_optional_text(reader);
    spec.ca_key_path = wire_get_optional_text(reader);
    spec.user_http_port = get_port(reader);
    spec.user_socks_port = get_port(reader);
    StringList *environment = arena_alloc(reader->arena, sizeof *environment);
    *environment = wire_get_strings(reader);
    spec.caller_environment = environment;
    spec.caller_folder = wire_get_optional_text(reader);
    spec.own_namespace = get_flag(reader);
    spec.folder = wire_get_text(reader);
    return spec;
}

void protocol_put_decision(Buffer *buffer, const NetworkDecision *decision)
{
    wire_put_number(buffer, decision->allowed);
    wire_put_text(buffer, decision->protocol);
    wire_put_text(buffer, decision->host);
    wire_put_number(buffer, decision->port);
    wire_put_optional_text(buffer, decision->method);
    wire_put_optional_text(buffer, decision->path);
    wire_put_optional_text(buffer, decision->reason);
    wire_put_optional_text(buffer, decision->remedy);
    wire_put_number(buffer, decision->failed);
    wire_put_number(buffer, decision->waiting);
    wire_put_number(buffer, decision->unchecked);
    wire_put_number(buffer, decision->status);
}

NetworkDecision protocol_get_decision(WireReader *reader)
{
    NetworkDecision decision = {.allowed = get_flag(reader)};
    decision.protocol = wire_get_text(reader);
    decision.host = wire_get_text(reader);
    decision.port = get_port(reader);
    decision.method = wire_get_optional_text(reader);
    decision.path = wire_get_optional_text(reader);
    decision.reason = wire_get_optional_text(reader);
    decision.remedy = wire_get_optional_text(reader);
    decision.failed = get_flag(reader);
    decision.waiting = get_flag(reader);
    decision.unchecked = get_flag(reader);
    decision.status = (uint16_t)wire_get_number(reader, HTTP_STATUS_MOST);
    return decision;
}

static bool may_reach_model(const ProxySpec *spec)
{
    const NetworkRules *rules = &spec->rules;
    list_each (api, &spec->models.apis)
        if (network_judge_host(rules, api->host, api->port).decision == HOST_ALLOWED)
            return true;
    list_each (rule, &rules->allowed)
        if (model_rules_cover(&spec->models, rule->host, rule->port))
            return true;
    return spec->models.apis.count > 0 && (rules->learn || rules->ask);
}

bool spec_inspects(const ProxySpec *spec)
{
    return (spec->inspect_all && network_may_open(&spec->rules)) || may_reach_model(spec) ||
           spec->secrets.count + spec->key_guards.count + spec->rules.urls.count > 0;
}

bool spec_adds_trust(const ProxySpec *spec)
{
    return spec_inspects(spec) || spec->ca_files.count > 0;
}

static void add_if_captured(Arena *arena, StringList *addresses, const char *host)
{
    if (addresses->count < MOST_CAPTURED_ADDRESSES && host_is_address(host) && !host_is_local(host))
        strings_add_unique(arena, addresses, host);
}

StringList spec_captured_addresses(Arena *arena, const ProxySpec *spec)
{
    StringList addresses = {0};
    if (!spec->own_namespace)
        return addresses;
    list_each (rule, &spec->rules.allowed)
        add_if_captured(arena, &addresses, rule->host);
    list_each (rule, &spec->rules.urls)
        add_if_captured(arena, &addresses, rule->host.host);
    return addresses;
}
