/* The hosts, ports and certificates of a policy. */
#include <unistd.h>

#include "runner/settings/policy_parts.h"
#include "runner/settings/presets.h"

bool policy_parse_host(const Policy *policy, const Setting *cause, const char *host,
                       HostRuleList *rules, Error *error)
{
    Arena *arena = policy->settings->arena;
    const char *origin = source_text(arena, &cause->source);
    HostRule rule = {0};
    if (!host_rule_parse(arena, host, &rule, error))
        return error_wrap(error, "%s", origin);
    rule.origin = origin;
    list_add(arena, rules, rule);
    return true;
}

bool policy_allow_host(Policy *policy, const Setting *cause, const char *host, Error *error)
{
    const Settings *settings = policy->settings;
    const Setting *lock = settings_get(settings, KEY_MANAGED_DOMAINS_ONLY);
    if (!lock || !lock->number || cause->source.scope <= lock->source.scope)
        return policy_parse_host(policy, cause, host, &policy->network.rules.allowed, error);
    if (!settings_contain(settings, KEY_ALLOWED_DOMAINS, host))
        policy_warn(policy, "%s does not allow %s by itself: managed settings set %s",
                    source_text(settings->arena, &cause->source), host,
                    key_info(KEY_MANAGED_DOMAINS_ONLY)->name);
    return true;
}

static bool add_hosts(const Policy *policy, Key key, HostRuleList *rules, Error *error)
{
    list_each (setting, &policy->settings->values[key]) {
        if (!policy_parse_host(policy, setting, setting->text, rules, error))
            return false;
    }
    return true;
}

static bool add_urls(const Settings *settings, NetworkRules *rules, Error *error)
{
    list_each (setting, &settings->values[KEY_ALLOW_URL]) {
        UrlRule rule = {0};
        if (!url_rule_parse(settings->arena, setting->text, &rule, error))
            return false;
        rule.host.origin = source_text(settings->arena, &setting->source);
        list_add(settings->arena, &rules->urls, rule);
    }
    return true;
}

static bool add_addresses(const Settings *settings, NetworkRules *rules, Error *error)
{
    list_each (setting, &settings->values[KEY_ADD_HOST]) {
        HostAddress address = {0};
        if (!host_address_parse(settings->arena, setting->text, &address, error))
            return false;
        list_add(settings->arena, &rules->addresses, address);
    }
    return true;
}

static void add_ports(const Settings *settings, Key key, IntList *ports)
{
    list_each (setting, &settings->values[key]) {
        bool known = false;
        list_each (port, ports)
            known = known || *port == (int)setting->number;
        if (!known)
            list_add(settings->arena, ports, (int)setting->number);
    }
}

static bool check_readable(const Settings *settings, Key key, Error *error)
{
    list_each (setting, &settings->values[key]) {
        const char *path = settings_path(settings, setting);
        if (access(path, R_OK) != 0)
            return error_errno(error, "%s: cannot read %s",
                               source_text(settings->arena, &setting->source), path);
    }
    return true;
}

static bool add_certificates(const Settings *settings, ProxySpec *network, Error *error)
{
    list_each (setting, &settings->values[KEY_TLS_EXTRA_CAS])
        strings_add(settings->arena, &network->ca_files, settings_path(settings, setting));
    network->ca_cert_path = settings_path(settings, settings_get(settings, KEY_TLS_CA_CERT));
    network->ca_key_path = settings_path(settings, settings_get(settings, KEY_TLS_CA_KEY));
    if (!network->ca_cert_path != !network->ca_key_path) {
        error_set(error, "sandbox.network.tlsTerminate has only one of caCertPath and caKeyPath");
        return error_fix(error, "give both, or neither for a CA that is made for the run");
    }
    return check_readable(settings, KEY_TLS_EXTRA_CAS, error) &&
           check_readable(settings, KEY_TLS_CA_CERT, error) &&
           check_readable(settings, KEY_TLS_CA_KEY, error);
}

bool policy_add_network(Policy *policy, Error *error)
{
    const Settings *settings = policy->settings;
    ProxySpec *network = &policy->network;
    NetworkRules *rules = &network->rules;
    policy->strict_allowlist = settings_on(settings, KEY_STRICT_ALLOWLIST) ||
                               settings_on(settings, KEY_MANAGED_DOMAINS_ONLY);
    network->caller_environment = &settings->environment;
    network->inspect_all = settings_on(settings, KEY_TLS_TERMINATE);
    network->allow_plaintext_secrets = settings_on(settings, KEY_PLAINTEXT_INJECT);
    network->user_http_port = (uint16_t)settings_number(settings, KEY_HTTP_PROXY_PORT);
    network->user_socks_port = (uint16_t)settings_number(settings, KEY_SOCKS_PROXY_PORT);
    rules->registries = presets_of_registries(settings->arena);
    rules->learn = settings_on(settings, KEY_LEARN);
    add_ports(settings, KEY_HOST_PORT, &rules->host_ports);
    add_ports(settings, KEY_LOCAL_PORTS, &rules->host_ports);

    return add_hosts(policy, KEY_ALLOWED_DOMAINS, &rules->allowed, error) &&
           add_hosts(policy, KEY_ALLOW_PRIVATE, &rules->allowed, error) &&
           add_hosts(policy, KEY_ALLOW_PRIVATE, &rules->private_allowed, error) &&
           add_hosts(policy, KEY_DENIED_DOMAINS, &rules->denied, error) &&
           add_hosts(policy, KEY_TLS_EXCLUDED, &network->never_inspected, error) &&
           add_urls(settings, rules, error) && add_addresses(settings, rules, error) &&
           add_certificates(settings, network, error);
}
