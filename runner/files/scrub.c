#include "runner/files/scrub.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "runner/settings/credentials.h"

#define BLANKS " \t\r\n"
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

#define SHORTEST_RANDOM_VALUE 20
#define LONGEST_VALUE 4096
#define MOST_SECRETS_OF_FILE 200

static bool is_reference(const char *value, size_t size)
{
    return size > 3 && value[0] == '$' && value[1] == '{' && value[size - 1] == '}' &&
           strspn(value + 2, NAME_BYTES "?") == size - 3;
}

/* The length of the credentials, with their "@", that follow "://" at `start`. */
static size_t credentials_size(Bytes text, size_t start)
{
    const char *authority = text.data + start;
    size_t size = strcspn(authority, "/\"" BLANKS);
    while (size && authority[size - 1] != '@')
        size--;
    if (size == 0)
        return 0;
    const char *colon = memchr(authority, ':', size);
    const char *secret = colon ? colon + 1 : authority;
    bool is_ssh = start >= strlen("ssh://") && strncasecmp(authority - 6, "ssh", 3) == 0;
    if ((is_ssh && !colon) || is_reference(secret, (size_t)(authority + size - 1 - secret)))
        return 0;
    return size;
}

Bytes scrub_urls(Arena *arena, Bytes text)
{
    AUTO_BUFFER Buffer clean = {0};
    size_t copied = 0;
    for (size_t at = 3; at < text.size; at++) {
        size_t size = memcmp(text.data + at - 3, "://", 3) == 0 ? credentials_size(text, at) : 0;
        if (size) {
            buffer_add(&clean, text.data + copied, at - copied);
            copied = at + size;
            at = copied;
        }
    }
    buffer_add(&clean, text.data + copied, text.size - copied);
    return bytes_of_buffer(arena, &clean);
}

typedef struct {
    const char *start;
    size_t size;
} Span;

/* The bound keeps a long line of pairs from taking quadratic time. */
static Span span_until(const char *start, const char *ends)
{
    Span span = {start, 0};
    while (span.size < LONGEST_VALUE && !strchr(ends, start[span.size]))
        span.size++;
    return span;
}

static bool has_digit(Span span)
{
    while (span.size && !isdigit((unsigned char)span.start[span.size - 1]))
        span.size--;
    return span.size > 0;
}

/* What the word is set to, as in `a = "x"`, `-Da=x`, `<a>x</a>`, `"--a", "x"` and `Bearer x`. Prose
 * and code have such pairs too, so a value without quotes or tags counts only if it has a digit. */
static Span value_after(Bytes text, Span word)
{
    const char *at = word.start + word.size;
    bool is_tag = word.start > text.data && word.start[-1] == '<' && *at == '>';
    bool needs_no_sign =
        text_starts_with(word.start, "--") || text_starts_with(word.start, "Bearer ");
    bool ends_quote = *at == '"' || *at == '\'';
    at += ends_quote;
    at += strspn(at, " \t");
    if (is_tag || *at == '=' || *at == ':')
        at += 1 + strspn(at + 1, " \t");
    else if (needs_no_sign && *at == ',')
        at += 1 + strspn(at + 1, BLANKS);
    else if (!needs_no_sign)
        return (Span){at, 0};
    bool opens_quote = !is_tag && (*at == '"' || *at == '\'') && !strchr(",:]}" BLANKS, at[1]);
    if (ends_quote && !opens_quote) /* a number in JSON */
        return (Span){at, 0};
    const char ends[] = {(char)(is_tag ? '<' : *at), '\\', '\n', '\0'};
    at += opens_quote;
    Span value = span_until(at, is_tag || opens_quote ? ends : "\"'`\\,;&()[]{}<>" BLANKS);
    bool counts = opens_quote ? at[value.size] == ends[0]
                              : !memchr(at, ' ', value.size) && (is_tag || has_digit(value));
    return (Span){at, counts && *at != '$' && *at != '-' ? value.size : 0};
}

/* The word if it is a token, or its value if it names a secret, or nothing. */
static Span secret_at(Bytes text, Span word)
{
    AUTO_ARENA Arena arena = {0};
    if (word.size >= SHORTEST_RANDOM_VALUE) {
        bool is_condas = word.start - text.data >= 3 && text_starts_with(word.start - 3, "/t/") &&
                         word.start[2] == '-';
        if (is_condas ||
            variable_secret(&arena, "", arena_copy_bytes(&arena, word.start, word.size)))
            return word;
    }
    Span value = value_after(text, word);
    if (value.size == 0)
        return value;
    const char *name = arena_copy_bytes(&arena, word.start, word.size);
    if (secret_name(name) < NAME_LIKELY_SECRET ||
        !variable_secret(&arena, name, arena_copy_bytes(&arena, value.start, value.size)))
        value.size = 0;
    return value;
}

/* strspn() would make a table of its 65 bytes at each byte of the text. */
static bool is_in_word(char byte)
{
    return (isascii(byte) && isalnum(byte)) || byte == '_' || byte == '.' || byte == '-';
}

Bytes scrub_values(Arena *arena, Bytes text)
{
    AUTO_BUFFER Buffer clean = {0};
    const char *copied = text.data;
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end;) {
        Span word = {at, 0};
        while (is_in_word(at[word.size]))
            word.size++;
        Span secret = word.size ? secret_at(text, word) : word;
        at += word.size ? word.size : 1;
        if (secret.size) {
            buffer_add(&clean, copied, (size_t)(secret.start - copied));
            at = copied = secret.start + secret.size;
        }
    }
    buffer_add(&clean, copied, (size_t)(end - copied));
    return scrub_urls(arena, (Bytes){buffer_text(&clean), clean.size});
}

/* A setting that was commented out still holds its token. An option in a list stays, so that
 * scrub_values() knows the next entry for its value. */
static bool holds_secret(const char *start, size_t size)
{
    AUTO_ARENA Arena arena = {0};
    const char *whole = arena_copy_bytes(&arena, start, size);
    const char *line = whole + strspn(whole, "#;-\"'" BLANKS);
    if (text_starts_with(line, "export "))
        line += strlen("export ");
    size_t name_size = strcspn(line, "=\"'" BLANKS);
    const char *value = line + name_size + strspn(line + name_size, "=:\"'" BLANKS);
    size_t value_size = strlen(value);
    while (value_size && strchr("\"'" BLANKS, value[value_size - 1]))
        value_size--;
    if (name_size && line[name_size - 1] == ':')
        name_size--;
    const char *name = arena_copy_bytes(&arena, line, name_size);
    name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name; /* after npm's host or scope */
    bool is_switch = (value_size == strlen("true") && text_starts_with(value, "true")) ||
                     (value_size == strlen("false") && text_starts_with(value, "false"));
    bool is_option = line - whole >= 2 && text_starts_with(line - 2, "--") && *value == ',';
    return *line != '[' && !is_option && secret_name(name) >= NAME_LIKELY_SECRET && !is_switch &&
           !is_reference(value, value_size);
}

static bool is_continued(const char *line, size_t size)
{
    while (size && (line[size - 1] == '\n' || line[size - 1] == '\r'))
        size--;
    return size && line[size - 1] == '\\';
}

Bytes scrub_lines(Arena *arena, Bytes text)
{
    AUTO_BUFFER Buffer clean = {0};
    bool dropping = false;
    bool continued = false;
    size_t secret_indent = 0;
    for (size_t at = 0; at < text.size;) {
        const char *line = text.data + at;
        const char *end = memchr(line, '\n', text.size - at);
        size_t size = end ? (size_t)(end - line) + 1 : text.size - at;
        size_t indent = strspn(line, " \t");
        if (!dropping || !(continued || indent > secret_indent)) {
            dropping = holds_secret(line, size);
            secret_indent = indent;
        }
        if (!dropping)
            buffer_add(&clean, line, size);
        continued = is_continued(line, size);
        at += size;
    }
    return scrub_values(arena, (Bytes){buffer_text(&clean), clean.size});
}

/* The length of the quoted text that starts here, with its quotes; at most all that is left. */
static size_t quoted_size(const char *start, size_t left)
{
    size_t size = 1;
    while (size < left && start[size] != start[0])
        size += start[size] == '\\' && start[0] != '\'' ? 2 : 1;
    return size < left ? size + 1 : left;
}

static bool is_secret_string(const char *key, const char *value)
{
    AUTO_ARENA Arena arena = {0};
    if (secret_name(key) >= NAME_LIKELY_SECRET)
        return *value && !is_reference(value, strlen(value));
    bool is_prose = strchr(value, ' ') && !text_starts_with(value, "-----BEGIN");
    return !is_prose && text_equal(variable_secret(&arena, "", value), value);
}

/* Takes back the member that `clean` ends in from `member` on, with one of the commas around it.
 * Returns how much of what follows the member goes too. */
static size_t drop_member(Buffer *clean, size_t member, const char *after)
{
    size_t blanks = strspn(after, BLANKS);
    while (member > 0 && strchr(BLANKS, clean->data[member - 1]))
        member--;
    bool is_last = after[blanks] != ',';
    buffer_truncate(clean, member - (is_last && member > 0 && clean->data[member - 1] == ','));
    return is_last ? 0 : blanks + 1;
}

Bytes scrub_json(Arena *arena, Bytes text)
{
    AUTO_ARENA Arena scratch = {0};
    AUTO_BUFFER Buffer clean = {0};
    const char *key = "";
    size_t member = 0; /* where that key starts in `clean` */
    char before = '\0';
    for (size_t at = 0, size; at < text.size; at += size) {
        const char *start = text.data + at;
        size = *start == '"' ? quoted_size(start, text.size - at) : 1;
        const char *string = size > 1 ? arena_copy_bytes(&scratch, start + 1, size - 2) : NULL;
        bool is_key = string && start[size + strspn(start + size, BLANKS)] == ':';
        if (is_key) {
            key = string;
            member = clean.size;
        }
        if (!string || is_key || !is_secret_string(key, string))
            buffer_add(&clean, start, size);
        else if (before == ':' && member <= clean.size)
            size += drop_member(&clean, member, start + size);
        else
            buffer_add_text(&clean, "\"\"");
        if (!strchr(BLANKS, *start))
            before = *start;
    }
    return scrub_values(arena, (Bytes){buffer_text(&clean), clean.size});
}

static bool looks_random(const char *value)
{
    for (const char *at = value; *at; at += *at != '\0') {
        size_t size = strspn(at, NAME_BYTES "+=");
        size_t changes = 0;
        for (size_t i = 1; i < size; i++)
            changes += !isdigit((unsigned char)at[i]) != !isdigit((unsigned char)at[i - 1]);
        if (size >= SHORTEST_RANDOM_VALUE && changes >= 4)
            return true;
        at += size;
    }
    return false;
}

typedef struct {
    const char *name, *value; /* empty for a line that sets nothing */
    size_t size;              /* of its lines */
    size_t bare_size;         /* up to the value's end; 0 if more than a comment follows */
} Assignment;

/* One that was commented out still holds its token. A quoted value may have several lines. */
static Assignment read_assignment(Arena *arena, const char *line, size_t left)
{
    const char *name = line + strspn(line, "# \t\xef\xbb\xbf");
    name += text_starts_with(name, "export ") ? strlen("export ") : 0;
    name += strspn(name, " \t");
    size_t name_size = strspn(name, NAME_BYTES ".-");
    const char *value = name + name_size + strspn(name + name_size, " \t");
    Assignment read = {.name = "", .value = ""};
    const char *end = line;
    if (name_size && (*value == '=' || *value == ':')) {
        value += 1 + strspn(value + 1, " \t");
        bool quoted = *value && strchr("\"'`", *value);
        read.name = arena_copy_bytes(arena, name, name_size);
        /* Otherwise a stray quote would take the secrets after it into a harmless value. */
        bool may_go_on = secret_name(read.name) != NAME_PLAIN || (quoted && value[1] == '-');
        size_t room = may_go_on ? left - (size_t)(value - line) : strcspn(value, "\n");
        size_t size = quoted ? quoted_size(value, room) : strcspn(value, BLANKS);
        read.value = quoted && size > 1 ? arena_copy_bytes(arena, value + 1, size - 2)
                                        : arena_copy_bytes(arena, value, size);
        end = value + size;
        if (strchr("#\r\n", end[strspn(end, " \t")]) && !memchr(line, '\0', (size_t)(end - line)))
            read.bare_size = (size_t)(end - line);
    }
    const char *newline = memchr(end, '\n', left - (size_t)(end - line));
    read.size = newline ? (size_t)(newline - line) + 1 : left;
    return read;
}

Bytes scrub_variables(Arena *arena, Bytes text, KnownSecretList *found, StringList *removed)
{
    AUTO_BUFFER Buffer clean = {0};
    for (size_t at = 0; at < text.size;) {
        AUTO_ARENA Arena scratch = {0};
        Assignment read = read_assignment(&scratch, text.data + at, text.size - at);
        const char *lines = arena_copy_bytes(&scratch, text.data + at, read.size);
        bool is_secret = (*read.value && !is_reference(read.value, strlen(read.value)) &&
                          variable_is_credential(read.name, read.value)) ||
                         variable_is_credential("", lines) || looks_random(lines);
        if (!is_secret) {
            buffer_add(&clean, text.data + at, read.size);
        } else if (read.bare_size && variable_is_harmless(read.name, read.value)) {
            /* Its comment may hold anything. */
            const char *rest = lines + read.bare_size;
            const char *ending = strchr(rest, '#') ? rest + strcspn(rest, "\r\n") : rest;
            buffer_format(&clean, "%.*s%s", (int)read.bare_size, lines, ending);
        } else {
            if (found->count < MOST_SECRETS_OF_FILE)
                known_secrets_add(arena, found, read.name,
                                  variable_secret(&scratch, read.name, read.value));
            if (*read.name && *lines != '#' && removed->count < MOST_SECRETS_OF_FILE)
                strings_add(arena, removed, arena_copy(arena, read.name));
        }
        at += read.size;
    }
    return bytes_of_buffer(arena, &clean);
}
