#include "base/path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/platform.h"
#include "base/text.h"

#define MOST_LINKS 40

char *path_current(Arena *arena)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    return current ? arena_copy(arena, current) : NULL;
}

char *path_join(Arena *arena, const char *folder, const char *name)
{
    bool needs_slash = *folder && *name && !text_ends_with(folder, "/");
    char *path = arena_alloc(arena, strlen(folder) + needs_slash + strlen(name) + 1);
    stpcpy(stpcpy(stpcpy(path, folder), needs_slash ? "/" : ""), name);
    return path;
}

char *path_parent(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return arena_copy(arena, ".");
    return arena_copy_bytes(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void drop_last_part(Buffer *path)
{
    if (path->size)
        buffer_truncate(path, (size_t)(path_name(path->data) - path->data) - 1);
}

static char *walk(Arena *arena, const char *anchor, const char *path, int links_left,
                  StringList *links)
{
    AUTO_ARENA Arena scratch = {0};
    AUTO_BUFFER Buffer done = {0};
    const char *rest = *path == '/' ? path : path_join(&scratch, anchor, path);
    for (rest += strspn(rest, "/"); *rest; rest += strspn(rest, "/")) {
        const char *part = rest;
        size_t length = strcspn(rest, "/");
        rest += length;
        if (length <= 2 && strncmp(part, "..", length) == 0) {
            if (length == 2)
                drop_last_part(&done);
            continue;
        }
        buffer_add_char(&done, '/');
        buffer_add(&done, part, length);
        const char *target = links_left ? file_read_link(&scratch, AT_FDCWD, done.data) : NULL;
        if (!target)
            continue;
        links_left--;
        if (links)
            list_add(arena, links, platform_spelling(arena, arena_copy(arena, done.data)));
        drop_last_part(&done);
        if (*target == '/')
            buffer_truncate(&done, 0);
        rest = arena_format(&scratch, "%s%s", target, rest);
    }
    return arena_copy(arena, done.size ? done.data : "/");
}

char *path_normalize(Arena *arena, const char *anchor, const char *path)
{
    return walk(arena, anchor, path, 0, NULL);
}

char *path_resolve(Arena *arena, const char *anchor, const char *path)
{
    return platform_spelling(arena, walk(arena, anchor, path, MOST_LINKS, NULL));
}

StringList path_trail(Arena *arena, const char *anchor, const char *path)
{
    StringList trail = {0};
    const char *end = platform_spelling(arena, walk(arena, anchor, path, MOST_LINKS, &trail));
    list_add(arena, &trail, end);
    return trail;
}

const char *path_relative(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    if (!rest || !*rest || text_equal(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_is_within(const char *path, const char *folder)
{
    return path_relative(path, folder) != NULL;
}

static int rank(char byte)
{
    return byte == '/' ? 1 : (unsigned char)byte * 2;
}

int path_compare(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank(*left) - rank(*right);
}

bool path_ends_like(const char *path, const char *glob)
{
    for (; path; path = strchr(path, '/') ? strchr(path, '/') + 1 : NULL) {
        if (fnmatch(glob, path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}
