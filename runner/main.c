#include "base/log.h"
#include "runner/cli/cli.h"

int main(int argc, char **argv)
{
    AUTO_ARENA Arena arena = {0};
    StringList words = {0};
    for (int i = 0; i < argc; i++)
        strings_add(&arena, &words, argv[i]);
    return log_conclude(cli_main(&arena, &words));
}
