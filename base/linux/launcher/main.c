/* Stands for each program of the release archive; see base/bundle.h. */
#include <unistd.h>

#include "base/bundle.h"
#include "base/log.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/text.h"

static bool launch(Arena *arena, char **argv, Error *error)
{
    const char *self = platform_executable(arena);
    if (!self) {
        error_errno(error, "cannot tell where sbx-run is installed");
        return error_fix(error, "mount /proc");
    }
    const char *name = path_name(self);
    const char *to_prefix = text_equal(name, "sbx-run") ? "../.." : "../../..";
    const char *loader =
        path_normalize(arena, self, arena_format(arena, "%s" BUNDLE_FOLDER "/%s", to_prefix, name));

    /* The loader expands $ORIGIN after it has split the list, so the prefix may hold a colon. */
    StringList words = {0};
    strings_add(arena, &words, name, "--library-path", "$ORIGIN", "--argv0",
                argv[0] ? argv[0] : name, arena_format(arena, "%s.elf", loader));
    strings_add_array(arena, &words, (const char *const *)argv + (argv[0] != NULL));
    execv(loader, (char *const *)words.items);
    error_errno(error, "cannot run %s", loader);
    return error_fix(error,
                     "unpack the whole archive, and link to bin/sbx-run instead of copying it");
}

int main(int argc, char **argv)
{
    (void)argc;
    AUTO_ARENA Arena arena = {0};
    Error error = {0};
    if (!launch(&arena, argv, &error))
        log_error(&error);
    return log_conclude(EXIT_OWN_FAULT);
}
