/* What --preset names: a settings document in presets/, or the registry of an ecosystem. */
#pragma once

#include "runner/settings/settings.h"

StringList presets_names(Arena *arena); /* sorted */

/* "HOST=PRESET" for each host from which a registry's preset allows every download. */
StringList presets_of_registries(Arena *arena);

/* Adds the settings of the preset with one of those names. */
MUST_CHECK bool presets_add(Settings *settings, const char *name, const Source *source,
                            Error *error);
