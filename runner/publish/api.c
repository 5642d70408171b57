#include "runner/publish/api.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/bundle.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/publish/retry.h"

enum {
    LARGEST_REPLY = 64 << 20,
    LONGEST_WAIT_MS = 15 * 60 * 1000,
    UNTOLD_WAIT_MS = 60 * 1000, /* what GitHub asks for where a limit names no time */
};

typedef struct {
    Arena *arena;
    CURL *curl;
    struct curl_slist *request_headers;
    Buffer headers, body;
    char trouble[CURL_ERROR_SIZE];
    CURLcode code;
    long status;
} Exchange;

static void exchange_free(Exchange *exchange)
{
    curl_easy_cleanup(exchange->curl);
    curl_slist_free_all(exchange->request_headers);
    buffer_free(&exchange->headers);
    buffer_free(&exchange->body);
}

void api_reply_free(ApiReply *reply)
{
    json_decref(reply->json);
    reply->json = NULL;
}

const char *api_escape(Arena *arena, const char *text)
{
    AUTO_BUFFER Buffer escaped = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_format(&escaped, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    return arena_copy(arena, buffer_text(&escaped));
}

static size_t gather(char *bytes, size_t size, size_t count, void *context)
{
    Buffer *buffer = context;
    buffer_add(buffer, bytes, size * count);
    return buffer->size <= LARGEST_REPLY ? size * count : 0;
}

static bool add_header(Exchange *exchange, const char *header)
{
    struct curl_slist *longer = curl_slist_append(exchange->request_headers, header);
    if (longer)
        exchange->request_headers = longer;
    return longer != NULL;
}

static bool add_headers(Exchange *exchange, const PublishTarget *target)
{
    static const char *const credentials[] = {[FORGE_GITHUB] = "Authorization: Bearer",
                                              [FORGE_GITLAB] = "PRIVATE-TOKEN:",
                                              [FORGE_GITEA] = "Authorization: token"};
    bool github = target->forge == FORGE_GITHUB;
    /* GitLab takes a job's token, which may list merge requests, only in a header of its own. */
    bool of_job = target->forge == FORGE_GITLAB &&
                  text_equal(target->options->token_variable, "CI_JOB_TOKEN");
    const char *credential = of_job ? "JOB-TOKEN:" : credentials[target->forge];
    return add_header(exchange, "Content-Type: application/json") &&
           add_header(exchange, "Expect:") &&
           add_header(exchange, github ? "Accept: application/vnd.github+json"
                                       : "Accept: application/json") &&
           (!target->token || add_header(exchange, arena_format(exchange->arena, "%s %s",
                                                                credential, target->token)));
}

/* CURLE_OK is 0. */
static bool configure(Exchange *exchange, const PublishTarget *target, const char *method,
                      const char *url, const char *body)
{
    CURL *curl = exchange->curl;
    AUTO_ARENA Arena arena = {0};
    /* A bundled libcurl knows only where the machine that built it keeps its authorities. */
    const char *ca_file = target->ca_file;
    if (!ca_file && bundle_folder(&arena))
        ca_file = default_authorities(&arena);
    return curl && add_headers(exchange, target) && !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->request_headers) &&
           !curl_easy_setopt(curl, CURLOPT_USERAGENT, "sbx-run") &&
           !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L) &&
           !curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L) &&
           !curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->trouble) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, gather) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange->headers) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, gather) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange->body) &&
           (!body || !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body)) &&
           (!ca_file || !curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file));
}

static void perform(Exchange *exchange)
{
    buffer_truncate(&exchange->headers, 0);
    buffer_truncate(&exchange->body, 0);
    exchange->status = 0;
    exchange->code = curl_easy_perform(exchange->curl);
    if (exchange->code == CURLE_OK)
        exchange->code =
            curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
}

/* "" if the reply has none. */
static const char *header(const Exchange *exchange, const char *name)
{
    StringList lines = strings_split(exchange->arena, buffer_text(&exchange->headers), "\r\n");
    size_t length = strlen(name);
    list_each (line, &lines)
        if (strncasecmp(*line, name, length) == 0 && (*line)[length] == ':')
            return text_trim(exchange->arena, *line + length + 1);
    return "";
}

static bool header_ms(const Exchange *exchange, const char *name, int64_t *milliseconds)
{
    uint64_t seconds = 0;
    bool valid = text_to_u64(header(exchange, name), &seconds) && seconds <= UINT32_MAX;
    *milliseconds = valid ? (int64_t)seconds * 1000 : 0;
    return valid;
}

static bool is_rate_limit(const Exchange *exchange)
{
    return exchange->status == 429 ||
           (exchange->status == 403 &&
            (*header(exchange, "retry-after") ||
             text_equal(header(exchange, "x-ratelimit-remaining"), "0") ||
             strcasestr(buffer_text(&exchange->body), "rate limit")));
}

static bool is_passing_fault(const Exchange *exchange)
{
    static const CURLcode passing[] = {CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                                       CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,
                                       CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
                                       CURLE_PARTIAL_FILE,         CURLE_HTTP2_STREAM};
    for (size_t i = 0; i < ARRAY_COUNT(passing); i++)
        if (exchange->code == passing[i])
            return true;
    return exchange->status >= 500;
}

/* How long to wait before another attempt; negative if none is worth making. */
static int64_t wait_after(const Exchange *exchange, int attempt)
{
    bool limited = is_rate_limit(exchange);
    int64_t told = 0, least = retry_backoff_ms(attempt);
    if (!limited && !is_passing_fault(exchange))
        return -1;
    if (header_ms(exchange, "retry-after", &told) || !limited)
        return told > least ? told : least;
    bool spent =
        exchange->status == 429 || text_equal(header(exchange, "x-ratelimit-remaining"), "0");
    if (!spent || (!header_ms(exchange, "x-ratelimit-reset", &told) &&
                   !header_ms(exchange, "ratelimit-reset", &told)))
        return exchange->status == 429 ? 4 * least : UNTOLD_WAIT_MS;
    told -= clock_unix_ms();
    return (told > 0 ? told : 0) + least;
}

static void perform_patiently(Exchange *exchange)
{
    for (int attempt = 1;; attempt++) {
        perform(exchange);
        int64_t wait = wait_after(exchange, attempt);
        if (wait < 0 || wait > LONGEST_WAIT_MS || attempt == RETRY_ATTEMPTS)
            return;
        log_info("the forge %s; trying again in %s",
                 is_rate_limit(exchange) ? "limits our rate" : "failed to answer",
                 duration_text((uint64_t)wait).text);
        retry_pause(wait);
    }
}

/* From `Link: <URL>; rel="next"` if that stays at the origin, and else by its number: a server
 * behind a proxy links to its public name. */
static const char *next_page(const Exchange *exchange, const char *url)
{
    Arena *arena = exchange->arena;
    const char *host = strstr(url, "://") + 3;
    size_t origin = (size_t)(host - url) + strcspn(host, "/") + 1;
    bool has_next = *header(exchange, "x-next-page");
    StringList links = strings_split(arena, header(exchange, "link"), "<");
    list_each (link, &links) {
        const char *end = strchr(*link, '>');
        if (!end || !strstr(end, "rel=\"next\""))
            continue;
        if (strncmp(*link, url, origin) == 0)
            return arena_copy_bytes(arena, *link, (size_t)(end - *link));
        has_next = true;
    }
    if (!has_next)
        return NULL;
    const char *old = strstr(url, "&page=");
    char *rest = NULL;
    unsigned long page = old ? strtoul(old + strlen("&page="), &rest, 10) : 1;
    return arena_format(arena, "%.*s&page=%lu%s", (int)(old ? (size_t)(old - url) : strlen(url)),
                        url, page + 1, rest ? rest : "");
}

static bool is_forbidden(const Exchange *exchange)
{
    return (exchange->status == 401 || exchange->status == 403 || exchange->status == 404) &&
           !is_rate_limit(exchange);
}

/* GitLab redirects a GET, and refuses other methods. */
static bool has_moved(const Exchange *exchange)
{
    return exchange->status / 100 == 3 ||
           (exchange->status == 405 && strstr(buffer_text(&exchange->body), "moved projects"));
}

/* GitLab's `message` may be an object with a list of faults for each field, and GitHub's `errors`
 * is a list of objects. */
static void add_sentences(Arena *arena, const json_t *value, StringList *sentences)
{
    const json_t *message = json_object_get(value, "message");
    value = json_is_string(message) ? message : value;
    for (size_t i = 0; i < json_array_size(value); i++)
        add_sentences(arena, json_array_get(value, i), sentences);
    AUTO_FREE char *fields = json_object_size(value) ? json_dumps(value, 0) : NULL;
    if (fields || json_string_length(value) > 0)
        strings_add_unique(arena, sentences,
                           arena_copy(arena, fields ? fields : json_string_value(value)));
}

static const char *complaint(const Exchange *exchange, const json_t *reply)
{
    static const char *const keys[] = {"message", "error", "error_description", "errors"};
    StringList sentences = {0};
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        add_sentences(exchange->arena, json_object_get(reply, keys[i]), &sentences);
    const char *text = sentences.count > 0 ? strings_join(exchange->arena, &sentences, "; ")
                                           : buffer_text(&exchange->body);
    StringList lines = strings_split(exchange->arena, text, "\r\n");
    return strings_join(exchange->arena, &lines, " ");
}

static bool explain(const Exchange *exchange, const PublishTarget *target, const char *method,
                    const char *url, const json_t *reply, Error *error)
{
    if (exchange->code != CURLE_OK)
        return error_set(error, "%s %s: %s", method, url,
                         *exchange->trouble ? exchange->trouble
                                            : curl_easy_strerror(exchange->code));
    /* A body that had to be cut could end in part of an echoed token, which nothing would mask. */
    enum {
        LONGEST_SHOWN = 1000
    };
    error_set(error, "%s %.500s got the status %ld: %s", method, url, exchange->status,
              exchange->body.size <= LONGEST_SHOWN ? complaint(exchange, reply) : "(a long page)");
    if (is_rate_limit(exchange) || exchange->status >= 500)
        return error_fix(error, "run the same command again later");
    if (has_moved(exchange))
        return error_fix(error, API_MOVED_FIX);
    if (strstr(buffer_text(&exchange->body), "Actions is not permitted to create"))
        return error_fix(error, "turn on \"Allow GitHub Actions to create and approve pull "
                                "requests\" under Settings, Actions, General, or give a GitHub "
                                "App's token; then run the same command again");
    if (is_forbidden(exchange) && target->options->status_only)
        return error_fix(
            error, "check --repository, --server-url and --forge, and that there is a token that "
                   "may read its "
                   "requests (GitHub: pull-requests: read; GitLab: the read_api scope; Gitea: "
                   "read:repository)");
    if (is_forbidden(exchange))
        return error_fix(error,
                         "check --repository, --server-url and --forge, and that there is a token "
                         "that may use its "
                         "requests (GitHub: pull-requests: write; GitLab: the api scope; Gitea: "
                         "write:repository)");
    return false;
}

bool api_call(Arena *arena, const PublishTarget *target, const char *method, const char *url,
              const json_t *body, ApiReply *reply, Error *error)
{
    *reply = (ApiReply){0};
    AUTO_FREE char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    CLEANUP(exchange_free) Exchange exchange = {.arena = arena, .curl = curl_easy_init()};
    if ((body && !text) || !configure(&exchange, target, method, url, text))
        return error_set(error, "cannot prepare a request to %s", url);
    perform_patiently(&exchange);
    reply->status = exchange.status;
    reply->forbidden = is_forbidden(&exchange);
    reply->json = json_loadb(buffer_text(&exchange.body), exchange.body.size, 0, NULL);
    if (exchange.status < 200 || exchange.status > 299)
        return explain(&exchange, target, method, url, reply->json, error);
    reply->next_page = next_page(&exchange, url);
    return true;
}
