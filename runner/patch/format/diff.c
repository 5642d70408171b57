#include "runner/patch/format/diff.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "runner/patch/format/diff_names.h"

typedef struct {
    Arena *arena;
    Slice rest;
    size_t line_number; /* of the line taken last */
    Error *error;
} Parser;

bool slice_take_line(Slice *text, Slice *line)
{
    const char *end = text->size > 0 ? memchr(text->bytes, '\n', text->size) : NULL;
    if (!end)
        return false;
    *line = (Slice){text->bytes, (size_t)(end - text->bytes)};
    *text = (Slice){end + 1, text->size - line->size - 1};
    return true;
}

static bool skip_text(Slice *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->size < length || (length > 0 && memcmp(text->bytes, prefix, length) != 0))
        return false;
    *text = (Slice){text->bytes + length, text->size - length};
    return true;
}

static bool skip_number(Slice *text, size_t *number)
{
    size_t digits = 0;
    for (*number = 0; digits < text->size && digits < 12; digits++) {
        char digit = text->bytes[digits];
        if (digit < '0' || digit > '9')
            break;
        *number = *number * 10 + (size_t)(digit - '0');
    }
    *text = (Slice){text->bytes + digits, text->size - digits};
    return digits > 0;
}

/* Takes the next line if it starts with `prefix`; `value` is the rest of it. */
static bool take(Parser *parser, const char *prefix, Slice *value)
{
    Slice rest = parser->rest;
    if (!skip_text(&rest, prefix) || !slice_take_line(&rest, value))
        return false;
    parser->rest = rest;
    parser->line_number++;
    return true;
}

static bool malformed(const Parser *parser, const char *what)
{
    return error_set(parser->error, "the patch is damaged near line %zu: %s", parser->line_number,
                     what);
}

static bool parse_mode(const Parser *parser, Slice text, unsigned *mode)
{
    static const struct {
        const char *text;
        unsigned mode;
    } modes[] = {
        {"100644", GIT_MODE_FILE},
        {"100755", GIT_MODE_PROGRAM},
        {"120000", GIT_MODE_LINK},
        {"160000", GIT_MODE_SUBMODULE},
    };
    for (size_t i = 0; i < ARRAY_COUNT(modes); i++) {
        Slice rest = text;
        if (skip_text(&rest, modes[i].text) && rest.size == 0) {
            *mode = modes[i].mode;
            return true;
        }
    }
    return malformed(parser, "an unknown file mode");
}

/* The lines that say whether the file is new, deleted, renamed or has another mode. */
static bool parse_fate(Parser *parser, Slice names, FileDiff *file)
{
    Slice value;
    file->old_path = file->new_path = diff_name_of_pair(parser->arena, names);
    if (take(parser, "new file mode ", &value)) {
        file->old_path = NULL;
        return parse_mode(parser, value, &file->new_mode);
    }
    if (take(parser, "deleted file mode ", &value)) {
        file->new_path = NULL;
        return parse_mode(parser, value, &file->old_mode);
    }
    if (take(parser, "old mode ", &value) && !parse_mode(parser, value, &file->old_mode))
        return false;
    if (take(parser, "new mode ", &value) && !parse_mode(parser, value, &file->new_mode))
        return false;
    (void)take(parser, "similarity index ", &value);
    if (!take(parser, "rename from ", &value))
        return true;
    file->old_path = diff_name(parser->arena, value, "");
    file->new_path =
        take(parser, "rename to ", &value) ? diff_name(parser->arena, value, "") : NULL;
    return (file->old_path && file->new_path) || malformed(parser, "a bad rename");
}

static const char *take_id(Arena *arena, Slice *text)
{
    size_t digits = 0;
    while (digits < text->size && isxdigit((unsigned char)text->bytes[digits]))
        digits++;
    const char *id = arena_copy_bytes(arena, text->bytes, digits);
    *text = (Slice){text->bytes + digits, text->size - digits};
    return id;
}

/* "index OLD..NEW", with the mode if it stays the same. */
static bool parse_index(Parser *parser, FileDiff *file)
{
    Slice value;
    if (!take(parser, "index ", &value))
        return true;
    file->old_id = take_id(parser->arena, &value);
    if (!skip_text(&value, ".."))
        return malformed(parser, "a bad index line");
    file->new_id = take_id(parser->arena, &value);
    if (value.size == 0 || file->old_mode || file->new_mode)
        return true;
    (void)skip_text(&value, " ");
    return parse_mode(parser, value, &file->old_mode) && parse_mode(parser, value, &file->new_mode);
}

/* A patch that named one file here and another in its header could show one and change the other.
 */
static bool label_agrees(Arena *arena, Slice label, const char *prefix, const char *path)
{
    if (label.size > 0 && label.bytes[label.size - 1] == '\t')
        label.size--;
    if (!path)
        return text_equal(diff_name(arena, label, ""), "/dev/null");
    return text_equal(diff_name(arena, label, prefix), path);
}

static bool skip_range(Slice *text, size_t *start, size_t *count)
{
    *count = 1;
    return skip_number(text, start) && (!skip_text(text, ",") || skip_number(text, count));
}

static bool parse_hunk_lines(Parser *parser, size_t old_left, size_t new_left, FileDiff *file)
{
    Slice line;
    while (old_left > 0 || new_left > 0) {
        if (old_left > 0 && new_left > 0 && take(parser, " ", &line)) {
            old_left--;
            new_left--;
        } else if (old_left > 0 && take(parser, "-", &line)) {
            old_left--;
            file->deletions++;
        } else if (new_left > 0 && take(parser, "+", &line)) {
            new_left--;
            file->insertions++;
        } else {
            return malformed(parser, "a hunk is shorter than it says");
        }
        (void)take(parser, "\\ ", &line);
    }
    return true;
}

static bool parse_hunk(Parser *parser, Slice ranges, FileDiff *file)
{
    Hunk hunk = {.lines.bytes = parser->rest.bytes};
    size_t new_start = 0, new_count = 0;
    if (!skip_range(&ranges, &hunk.old_start, &hunk.old_count) || !skip_text(&ranges, " +") ||
        !skip_range(&ranges, &new_start, &new_count) || !skip_text(&ranges, " @@"))
        return malformed(parser, "a bad hunk header");
    if (!parse_hunk_lines(parser, hunk.old_count, new_count, file))
        return false;
    hunk.lines.size = (size_t)(parser->rest.bytes - hunk.lines.bytes);
    list_add(parser->arena, &file->hunks, hunk);
    return true;
}

static bool parse_text(Parser *parser, Slice old_label, FileDiff *file)
{
    Slice value;
    if (!label_agrees(parser->arena, old_label, "a/", file->old_path) ||
        !take(parser, "+++ ", &value) || !label_agrees(parser->arena, value, "b/", file->new_path))
        return malformed(parser, "the file's names disagree");
    while (take(parser, "@@ -", &value))
        if (!parse_hunk(parser, value, file))
            return false;
    return file->hunks.count > 0 || malformed(parser, "a hunk is missing");
}

static bool parse_binary_part(Parser *parser, BinaryPart *part)
{
    Slice line;
    part->delta = take(parser, "delta ", &line);
    if (!part->delta && !take(parser, "literal ", &line))
        return true;
    size_t size = 0;
    if (!skip_number(&line, &size) || line.size > 0 || size > DIFF_MAX_FILE_SIZE)
        return malformed(parser, "a bad size of binary data");
    part->size = size;
    part->lines.bytes = parser->rest.bytes;
    while (take(parser, "", &line)) {
        if (line.size == 0)
            return true;
        part->lines.size += line.size + 1;
    }
    return malformed(parser, "binary data is cut short");
}

static bool parse_binary(Parser *parser, FileDiff *file)
{
    file->binary = true;
    if (!parse_binary_part(parser, &file->forward) || !parse_binary_part(parser, &file->reverse))
        return false;
    return file->forward.lines.size > 0 || malformed(parser, "binary data is missing");
}

static bool parse_file(Parser *parser, Slice names, FileDiff *file)
{
    if (!parse_fate(parser, names, file) || !parse_index(parser, file))
        return false;
    if (!file->old_path && !file->new_path)
        return malformed(parser, "a bad file name");
    Slice value;
    if (take(parser, "GIT binary patch", &value))
        return parse_binary(parser, file);
    return !take(parser, "--- ", &value) || parse_text(parser, value, file);
}

static bool parse_files(Parser *parser, Diff *diff)
{
    *diff = (Diff){.text = parser->rest};
    for (Slice names, rest = parser->rest; take(parser, "diff --git ", &names);
         rest = parser->rest) {
        FileDiff file = {0};
        if (!parse_file(parser, names, &file))
            return false;
        file.text = (Slice){rest.bytes, rest.size - parser->rest.size};
        list_add(parser->arena, &diff->files, file);
    }
    return true;
}

bool diff_parse(Arena *arena, Slice text, Diff *diff, Error *error)
{
    Parser parser = {.arena = arena, .rest = text, .error = error};
    if (!parse_files(&parser, diff))
        return false;
    parser.line_number++;
    return parser.rest.size == 0 || malformed(&parser, "this is not part of a patch");
}

StringList diff_paths(Arena *arena, const Diff *diff)
{
    StringList paths = {0};
    list_each (file, &diff->files) {
        strings_add(arena, &paths, file->old_path);
        strings_add(arena, &paths, file->new_path);
    }
    strings_sort_unique(&paths);
    return paths;
}
