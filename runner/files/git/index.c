/* The format is that of gitformat-index(5), versions 2 to 4. */
#include "runner/files/git/index.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/digest.h"
#include "base/task.h"

#define HEADER_SIZE 12
#define VERSION_OFFSET 7
#define STAT_SIZE 40
#define LONGEST_HASH 32
#define FLAG_EXTENDED 0x4000U
#define EXTENDED_SKIP_WORKTREE 0x4000U
#define ENTRY_ALIGNMENT 8

/* Bounds the work for paths that version 4 stores as a few bytes each. */
#define LONGEST_PATH 65536

typedef struct {
    const char *next;
    size_t left;
    bool failed;
} Reader;

typedef struct {
    uint32_t version;
    size_t hash_size;
    IndexChoice *choose;
    void *context;
    Buffer *path; /* of the last entry */
    Buffer *out;
    bool changed;
} Marker;

static const char *take(Reader *reader, size_t size)
{
    const char *taken = reader->next;
    reader->failed = reader->failed || size > reader->left;
    if (reader->failed)
        return NULL;
    reader->next += size;
    reader->left -= size;
    return taken;
}

static uint32_t take_number(Reader *reader, size_t size)
{
    const char *bytes = take(reader, size);
    uint32_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

static size_t take_varint(Reader *reader)
{
    uint32_t byte = take_number(reader, 1);
    size_t number = byte & 0x7f;
    while ((byte & 0x80) && number <= LONGEST_PATH) {
        byte = take_number(reader, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

/* Version 4 gives how much of the previous path to drop, and then what to add. */
static bool take_path(Reader *reader, const Marker *marker)
{
    size_t dropped = marker->version == 4 ? take_varint(reader) : marker->path->size;
    size_t added = strnlen(reader->next, reader->left);
    const char *text = take(reader, added + 1);
    if (!text || dropped > marker->path->size)
        return false;
    buffer_truncate(marker->path, marker->path->size - dropped);
    buffer_add(marker->path, text, added);
    return marker->path->size <= LONGEST_PATH;
}

static size_t padding(const Marker *marker, size_t size)
{
    return marker->version == 4 ? 0 : (ENTRY_ALIGNMENT - size % ENTRY_ALIGNMENT) % ENTRY_ALIGNMENT;
}

static void put_flags(Buffer *out, uint32_t flags)
{
    buffer_add(out, (unsigned char[]){(unsigned char)(flags >> 8), (unsigned char)flags}, 2);
}

static bool mark_entry(Reader *reader, Marker *marker)
{
    const char *start = take(reader, STAT_SIZE + marker->hash_size);
    uint32_t flags = take_number(reader, 2);
    uint32_t extended = flags & FLAG_EXTENDED ? take_number(reader, 2) : 0;
    const char *stored_path = reader->next;
    if (!start || !take_path(reader, marker))
        return false;
    size_t stored_size = (size_t)(reader->next - stored_path);
    if (marker->choose(marker->context, buffer_text(marker->path)) &&
        !(extended & EXTENDED_SKIP_WORKTREE)) {
        flags |= FLAG_EXTENDED;
        extended |= EXTENDED_SKIP_WORKTREE;
        marker->changed = true;
    }

    size_t out_start = marker->out->size;
    buffer_add(marker->out, start, STAT_SIZE + marker->hash_size);
    put_flags(marker->out, flags);
    if (flags & FLAG_EXTENDED)
        put_flags(marker->out, extended);
    buffer_add(marker->out, stored_path, stored_size);
    buffer_add(marker->out, (char[ENTRY_ALIGNMENT]){0},
               padding(marker, marker->out->size - out_start));
    return take(reader, padding(marker, (size_t)(reader->next - start))) != NULL;
}

/* Two extensions hold offsets that no longer apply; git does without them. */
static bool copy_extensions(Reader *reader, Buffer *out)
{
    while (reader->left) {
        const char *name = take(reader, 4);
        if (!take(reader, take_number(reader, 4)) || !name || memcmp(name, "link", 4) == 0)
            return false;
        if (memcmp(name, "EOIE", 4) != 0 && memcmp(name, "IEOT", 4) != 0)
            buffer_add(out, name, (size_t)(reader->next - name));
    }
    return true;
}

/* Zeros stand for "no checksum", which every reader of SHA-256 repositories accepts. */
static void add_checksum(Buffer *out, size_t hash_size)
{
    Digest checksum = {0};
    if (hash_size == SHA1_SIZE)
        checksum = digest_of(DIGEST_SHA1, out->data, out->size);
    buffer_add(out, checksum.bytes, hash_size);
}

IndexResult git_index_mark(Bytes index, size_t hash_size, IndexChoice *choose, void *context,
                           Buffer *marked)
{
    if (hash_size > LONGEST_HASH || index.size < HEADER_SIZE + hash_size ||
        memcmp(index.data, "DIRC", 4) != 0)
        return INDEX_UNSUPPORTED;
    Reader reader = {index.data + 4, index.size - 4 - hash_size, false};
    AUTO_BUFFER Buffer path = {0};
    Marker marker = {take_number(&reader, 4), hash_size, choose, context, &path, marked, false};
    if (marker.version < 2 || marker.version > 4)
        return INDEX_UNSUPPORTED;
    buffer_add(marked, index.data, HEADER_SIZE);
    if (marker.version == 2)
        marked->data[VERSION_OFFSET] = 3; /* the first with extended flags */
    for (uint32_t count = take_number(&reader, 4); count > 0; count--) {
        if (!mark_entry(&reader, &marker))
            return INDEX_UNSUPPORTED;
    }
    if (!copy_extensions(&reader, marked))
        return INDEX_UNSUPPORTED;
    if (!marker.changed)
        return INDEX_UNCHANGED;
    add_checksum(marked, hash_size);
    return INDEX_MARKED;
}

typedef struct {
    char *stored;
    const char *path;
} StoredStatus;

typedef struct {
    LIST(StoredStatus) entries;
    IndexRenewal *renew;
    void *context;
} Renewal;

static void renew_status(void *argument, size_t index)
{
    const Renewal *renewal = argument;
    char *stored = renewal->entries.items[index].stored;
    union {
        uint32_t words[STAT_SIZE / 4];
        IndexStatus status;
    } entry;
    memcpy(&entry, stored, STAT_SIZE);
    for (size_t i = 0; i < ARRAY_COUNT(entry.words); i++)
        entry.words[i] = ntohl(entry.words[i]);
    renewal->renew(renewal->context, renewal->entries.items[index].path, &entry.status);
    for (size_t i = 0; i < ARRAY_COUNT(entry.words); i++)
        entry.words[i] = htonl(entry.words[i]);
    memcpy(stored, &entry, STAT_SIZE);
}

bool git_index_renew(Buffer *index, size_t hash_size, IndexRenewal *renew, void *context)
{
    if (hash_size > LONGEST_HASH || index->size < HEADER_SIZE + hash_size ||
        memcmp(index->data, "DIRC", 4) != 0)
        return false;
    Reader reader = {index->data + 4, index->size - 4 - hash_size, false};
    AUTO_ARENA Arena arena = {0};
    AUTO_BUFFER Buffer path = {0};
    const Marker marker = {.version = take_number(&reader, 4), .path = &path};
    if (marker.version < 2 || marker.version > 4)
        return false;
    Renewal renewal = {.renew = renew, .context = context};
    for (uint32_t count = take_number(&reader, 4); count > 0; count--) {
        const char *start = take(&reader, STAT_SIZE + hash_size);
        if (take_number(&reader, 2) & FLAG_EXTENDED)
            take(&reader, 2);
        if (!start || !take_path(&reader, &marker) ||
            !take(&reader, padding(&marker, (size_t)(reader.next - start))))
            return false;
        list_add(&arena, &renewal.entries,
                 (StoredStatus){index->data + (start - index->data),
                                arena_copy(&arena, buffer_text(&path))});
    }
    task_spread(renewal.entries.count, renew_status, &renewal);
    buffer_truncate(index, index->size - hash_size);
    add_checksum(index, hash_size);
    return true;
}
