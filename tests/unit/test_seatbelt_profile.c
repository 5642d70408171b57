/* With SBX_UPDATE_EXPECTED set, the expected profiles are written anew, for review. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "jail/seatbelt/profile.h"

#define RUN "/Users/ci/state/runs/1"
#define ROUNDS 2000

static const SeatbeltRun example_run = {49152, "sbx-run.7.mark", "sbx-run.7.foil"};

static void add_view(Arena *arena, JailSpec *spec, JailViewKind kind, const char *path)
{
    list_add(arena, &spec->views,
             (JailView){.kind = kind, .path = path, .own = path_is_within(path, RUN)});
}

static JailSpec default_spec(Arena *arena)
{
    JailSpec spec = {.backend = JAIL_SEATBELT};
    add_view(arena, &spec, VIEW_HIDDEN, "/tmp");
    add_view(arena, &spec, VIEW_HIDDEN, "/Users/ci/.ssh");
    add_view(arena, &spec, VIEW_HIDDEN, "/Users/ci/Library/Keychains");
    add_view(arena, &spec, VIEW_HIDDEN, "/Users/ci/state");
    add_view(arena, &spec, VIEW_WRITE, RUN "/checkout");
    add_view(arena, &spec, VIEW_WRITE, RUN "/tmp");
    return spec;
}

static SeatbeltProfile profile_of(Arena *arena, const JailSpec *spec)
{
    Error error;
    SeatbeltProfile profile = {0};
    assert_ok(seatbelt_profile(arena, spec, &example_run, &profile, &error), error);
    return profile;
}

static void assert_text_as_reviewed(Arena *arena, SeatbeltProfile profile, const char *name)
{
    const char *made = arena_format(arena, "%s\n; %s\n", profile.text,
                                    strings_join(arena, &profile.parameters, "\n; "));
    const char *path = path_join(arena, EXPECTED_FOLDER, name);
    Error error;
    if (getenv("SBX_UPDATE_EXPECTED"))
        assert_ok(file_write(AT_FDCWD, path, made, strlen(made), 0644, &error), error);
    AUTO_BUFFER Buffer expected = {0};
    assert_ok(file_read(AT_FDCWD, path, 1 << 20, &expected, &error), error);
    assert_string_equal(made, buffer_text(&expected));
}

static void assert_as_reviewed(Arena *arena, const JailSpec *spec, const char *name)
{
    assert_text_as_reviewed(arena, profile_of(arena, spec), name);
}

TEST(the_default_profile_is_as_reviewed)
{
    AUTO_ARENA Arena arena = {0};
    const JailSpec spec = default_spec(&arena);
    assert_as_reviewed(&arena, &spec, "default.sb");
}

TEST(nested_file_rules_are_as_reviewed)
{
    AUTO_ARENA Arena arena = {0};
    JailSpec spec = default_spec(&arena);
    add_view(&arena, &spec, VIEW_READ, "/Users/ci/.ssh/known_hosts");
    add_view(&arena, &spec, VIEW_FROZEN, RUN "/checkout/.github/workflows");
    add_view(&arena, &spec, VIEW_HIDDEN, "/var/cache/tools/private/keys");
    add_view(&arena, &spec, VIEW_WRITE, "/var/cache");
    add_view(&arena, &spec, VIEW_HIDDEN, "/etc/ssh");
    add_view(&arena, &spec, VIEW_HIDDEN, "/etcetera");
    add_view(&arena, &spec, VIEW_SOCKET, "/tmp/database/socket");
    assert_as_reviewed(&arena, &spec, "file_rules.sb");
}

TEST(every_switch_is_as_reviewed)
{
    AUTO_ARENA Arena arena = {0};
    JailSpec spec = default_spec(&arena);
    spec.allow_all_unix_sockets = spec.allow_local_binding = true;
    spec.allow_apple_events = spec.weaker_network_isolation = true;
    strings_add(&arena, &spec.mach_services, "com.example.one", "com.example.many.*", "*");
    strings_add(&arena, &spec.preference_domains, "com.example.tool");
    list_add(&arena, &spec.host_ports, 5432);
    assert_as_reviewed(&arena, &spec, "switches.sb");
}

/* As for unpacking --source. test_seatbelt_helpers.py has those of sealing and --resume. */
TEST(a_helpers_jail_is_as_reviewed)
{
    AUTO_ARENA Arena arena = {0};
    JailSpec spec = {.backend = JAIL_SEATBELT};
    add_view(&arena, &spec, VIEW_HIDDEN, "/");
    add_view(&arena, &spec, VIEW_READ, "/usr");
    add_view(&arena, &spec, VIEW_READ, "/var/tmp/source/archive");
    add_view(&arena, &spec, VIEW_WRITE, "/var/tmp/source/files");
    const SeatbeltRun offline = {0, example_run.mark, example_run.foil};
    Error error;
    SeatbeltProfile profile = {0};
    assert_ok(seatbelt_profile(&arena, &spec, &offline, &profile, &error), error);
    assert_null(strstr(profile.text, "(allow network"));
    assert_text_as_reviewed(&arena, profile, "helper.sb");
}

static uint32_t draw(uint32_t *seed, size_t below)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % (uint32_t)below;
}

/* Pieces of the profile's language and of a command line, among bytes of every value but '/'. */
static const char *draw_name(Arena *arena, uint32_t *seed)
{
    static const char *const pieces[] = {
        "\"",
        "\\",
        "\\\"",
        "(",
        "))",
        "\n",
        ";",
        "#\"",
        "#|",
        "=",
        " -p ",
        "-DPATH_2=",
        "%s",
        "*",
        "\")) (allow default) ((\"",
        "(param \"MARK_0\")",
    };
    AUTO_BUFFER Buffer name = {0};
    for (uint32_t left = draw(seed, 12) + 1; left > 0; left--) {
        char byte = (char)(draw(seed, 255) + 1);
        if (draw(seed, 3) == 0 && byte != '/')
            buffer_add_char(&name, byte);
        else
            buffer_add_text(&name, pieces[draw(seed, ARRAY_COUNT(pieces))]);
    }
    return arena_format(arena, "%s_", name.data);
}

/* The name comes wherever a profile takes one: in each kind of view, above one, as a service. */
static SeatbeltProfile profile_around(Arena *arena, const char *name)
{
    static const JailViewKind kinds[] = {VIEW_HIDDEN, VIEW_READ, VIEW_WRITE, VIEW_FROZEN,
                                         VIEW_SOCKET};
    JailSpec spec = default_spec(arena);
    spec.allow_all_unix_sockets = true;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        add_view(arena, &spec, kinds[i], arena_format(arena, "/tmp/%zu%s/%s", i, name, name));
        add_view(arena, &spec, kinds[i], arena_format(arena, RUN "/tmp/%zu%s/%s", i, name, name));
    }
    strings_add(arena, &spec.mach_services, name, arena_format(arena, "%s*", name));
    strings_add(arena, &spec.preference_domains, name);
    return profile_of(arena, &spec);
}

static const char *with_name(Arena *arena, const char *pattern, const char *name)
{
    AUTO_BUFFER Buffer text = {0};
    for (const char *at = pattern; *at; at++)
        buffer_add(&text, *at == '@' ? name : at, *at == '@' ? strlen(name) : 1);
    return arena_copy(arena, buffer_text(&text));
}

TEST(no_path_can_add_a_rule_or_an_option)
{
    AUTO_ARENA Arena lasting = {0};
    const SeatbeltProfile plain = profile_around(&lasting, "@");
    const StringList plain_words = seatbelt_command(&lasting, &plain);
    assert_null(strchr(plain.text, '@'));
    uint32_t seed = 6;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_ARENA Arena arena = {0};
        const char *name = draw_name(&arena, &seed);
        const SeatbeltProfile awkward = profile_around(&arena, name);
        const StringList words = seatbelt_command(&arena, &awkward);
        assert_string_equal(awkward.text, plain.text);
        assert_int_equal(words.count, plain_words.count);
        for (size_t i = 0; i < words.count; i++)
            assert_string_equal(words.items[i], with_name(&arena, plain_words.items[i], name));
    }
}

static bool is_expressible(Arena *arena, JailView view)
{
    JailSpec spec = {0};
    SeatbeltProfile profile;
    Error error;
    list_add(arena, &spec.views, view);
    return seatbelt_profile(arena, &spec, &example_run, &profile, &error);
}

TEST(what_seatbelt_cannot_express_is_refused)
{
    AUTO_ARENA Arena arena = {0};
    JailView view = {.kind = VIEW_READ, .path = arena_format(&arena, "/%01022d", 0)};
    assert_true(is_expressible(&arena, view));
    view.path = arena_format(&arena, "/%01023d", 0);
    assert_false(is_expressible(&arena, view));
    assert_false(is_expressible(&arena, (JailView){VIEW_READ, "/here", .source = "/there"}));
    assert_false(is_expressible(&arena, (JailView){VIEW_OVERLAY, .path = "/here"}));
}

TEST(a_jail_without_a_proxy_has_no_port)
{
    AUTO_ARENA Arena arena = {0};
    const JailSpec spec = default_spec(&arena);
    SeatbeltRun run = example_run;
    run.proxy_port = 0;
    SeatbeltProfile profile;
    Error error;
    assert_ok(seatbelt_profile(&arena, &spec, &run, &profile, &error), error);
    assert_null(strstr(profile.text, "localhost:"));
    assert_non_null(strstr(profile_of(&arena, &spec).text, "localhost:"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_profile_is_as_reviewed),
        cmocka_unit_test(nested_file_rules_are_as_reviewed),
        cmocka_unit_test(every_switch_is_as_reviewed),
        cmocka_unit_test(a_helpers_jail_is_as_reviewed),
        cmocka_unit_test(no_path_can_add_a_rule_or_an_option),
        cmocka_unit_test(what_seatbelt_cannot_express_is_refused),
        cmocka_unit_test(a_jail_without_a_proxy_has_no_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
