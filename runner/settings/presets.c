#include "runner/settings/presets.h"

#include <string.h>

#include "base/environment.h"
#include "base/text.h"
#include "runner/settings/ecosystems.h"
#include "runner/settings/embedded.h"
#include "runner/settings/reader.h"

StringList presets_names(Arena *arena)
{
    StringList names = {0};
    for (const EmbeddedFile *file = embedded_presets(); file->name; file++)
        strings_add(arena, &names, file->name);
    list_each (ecosystem, ecosystems_all()) {
        if (ecosystem->hosts.count + ecosystem->urls.count > 0)
            strings_add(arena, &names, ecosystem->name);
    }
    strings_sort_unique(&names);
    return names;
}

StringList presets_of_registries(Arena *arena)
{
    StringList pairs = {0};
    list_each (ecosystem, ecosystems_all()) {
        list_each (url, &ecosystem->urls) {
            const char *host = text_after(*url, "GET,HEAD https://");
            const char *path = host ? strchr(host, '/') : NULL;
            if (text_equal(path, "/*"))
                environment_set(arena, &pairs, arena_copy_bytes(arena, host, (size_t)(path - host)),
                                ecosystem->name);
        }
    }
    return pairs;
}

static bool add_values(Settings *settings, Key key, const StringList *texts, const Source *source,
                       Error *error)
{
    SettingList parsed = {0};
    list_each (text, texts) {
        if (!setting_parse(settings->arena, key, *text, source, &parsed, error))
            return false;
    }
    list_each (setting, &parsed)
        settings_add(settings, setting);
    return true;
}

bool presets_add(Settings *settings, const char *name, const Source *source, Error *error)
{
    for (const EmbeddedFile *file = embedded_presets(); file->name; file++) {
        if (text_equal(file->name, name))
            return reader_add_document(settings, source, file->bytes, file->size, error);
    }
    const Ecosystem *ecosystem = ecosystem_named(name);
    list_add(settings->arena, &settings->files, *source);
    return add_values(settings, KEY_ALLOWED_DOMAINS, &ecosystem->hosts, source, error) &&
           add_values(settings, KEY_ALLOW_URL, &ecosystem->urls, source, error);
}
