/* With runner/main.c and jail/darwin/seatbelt.c, an sbx-run that takes Linux for a Mac. Each jail
 * is started through $SANDBOX_EXEC, which so gets the profile that a Mac would apply. */
#include <stdlib.h>

#include "base/darwin/processes.h"
#include "jail/seatbelt/profile.h"

JailHost mac_probe(Arena *arena, const char *bwrap, const StringList *distrusted_folders,
                   bool thorough) __asm__("__wrap_jail_probe");
StringList real_command(Arena *arena,
                        const SeatbeltProfile *profile) __asm__("__real_seatbelt_command");
StringList test_command(Arena *arena,
                        const SeatbeltProfile *profile) __asm__("__wrap_seatbelt_command");

JailHost mac_probe(Arena *arena, const char *bwrap, const StringList *distrusted_folders,
                   bool thorough)
{
    (void)arena, (void)bwrap, (void)distrusted_folders, (void)thorough;
    return (JailHost){.seatbelt = true};
}

StringList test_command(Arena *arena, const SeatbeltProfile *profile)
{
    StringList words = real_command(arena, profile);
    words.items[0] = getenv("SANDBOX_EXEC");
    return words;
}

SandboxMark sandbox_mark(Arena *arena, pid_t warden)
{
    (void)arena, (void)warden;
    return (SandboxMark){.allowed = "sbx-run.PID.mark", .denied = "sbx-run.PID.foil"};
}
