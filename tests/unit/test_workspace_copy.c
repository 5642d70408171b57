#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/platform.h"
#include "base/tree_walk.h"
#include "runner/workspace/copy.h"
#include "runner/workspace/manifest.h"
#include "runner/workspace/meanwhile.h"
#include "runner/workspace/platform.h"
#include "runner/workspace/walk.h"
#include "tests/unit/unit.h"

static struct rlimit usual_files;

static void write_file(const char *path, const char *text)
{
    AUTO_ARENA Arena arena = {0};
    Error error;
    assert_ok(folder_make(AT_FDCWD, path_parent(&arena, path), 0755, &error), error);
    assert_ok(file_write(AT_FDCWD, path, text, strlen(text), 0644, &error), error);
}

static int enter_new_tree(void **state)
{
    char folder[] = "/tmp/sbx-unit.XXXXXX";
    if (getrlimit(RLIMIT_NOFILE, &usual_files) < 0 || !mkdtemp(folder) || chdir(folder) < 0)
        return -1;
    *state = strdup(folder);
    write_file("tree/file", "one");
    write_file("tree/left/same", "one");
    write_file("tree/right/same", "two");
    return 0;
}

static void leave_descriptors(int count)
{
    int first_free = open("/", O_RDONLY | O_CLOEXEC);
    assert_int_equal(close(first_free), 0);
    const struct rlimit few = {(rlim_t)(first_free + count), usual_files.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
}

static int remove_tree(void **state)
{
    AUTO_FREE char *folder = *state;
    Error error;
    return setrlimit(RLIMIT_NOFILE, &usual_files) == 0 && chdir("/") == 0 &&
                   tree_remove(AT_FDCWD, folder, &error)
               ? 0
               : -1;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static void note_tree(void)
{
    Error error;
    assert_ok(manifest_write("tree", "manifest", &error), error);
}

static void assert_changed(const char *expected)
{
    AUTO_ARENA Arena arena = {0};
    StringList changed = {0};
    Error error;
    assert_ok(manifest_compare(&arena, "tree", "manifest", &changed, &error), error);
    strings_sort_unique(&changed);
    assert_string_equal(strings_join(&arena, &changed, " "), expected);
}

TEST(a_copy_keeps_modes_times_links_and_holes)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_FD int sparse = open("tree/sparse", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(pwrite(sparse, "x", 1, 1 << 28), 1);
    assert_int_equal(ftruncate(sparse, 1 << 29), 0);
    assert_int_equal(chmod("tree/file", 04751), 0);
    assert_int_equal(utimensat(AT_FDCWD, "tree/file", (struct timespec[]){{5, 0}, {5, 0}}, 0), 0);
    assert_int_equal(symlink("/", "tree/link"), 0);
    assert_int_equal(mkfifo("tree/fifo", 0600), 0);

    TreeCopy copy = {.arena = &arena};
    strings_add(&arena, &copy.skipped, "left/same");
    Error error;
    assert_ok(copy_tree("tree", "copy", &copy, &error), error);

    struct stat file = status_of("copy/file");
    assert_int_equal(file.st_mode & 07777, 0751);
    assert_int_equal(status_modified(&file).tv_sec, 5);
    assert_string_equal(file_read_link(&arena, AT_FDCWD, "copy/link"), "/");
    assert_true(S_ISFIFO(status_of("copy/fifo").st_mode));
    assert_true(file_exists(AT_FDCWD, "copy/right/same"));
    assert_false(file_exists(AT_FDCWD, "copy/left/same"));
    assert_int_equal(status_of("copy/sparse").st_size, 1 << 29);
    assert_true(status_of("copy/sparse").st_blocks < 1 << 14);
    AUTO_FD int copied = open("copy/sparse", O_RDONLY | O_CLOEXEC);
    char byte = 0;
    assert_int_equal(pread(copied, &byte, 1, 1 << 28), 1);
    assert_int_equal(byte, 'x');
}

TEST(an_edit_is_found_though_it_keeps_size_and_time)
{
    struct stat before = status_of("tree/file");
    const struct timespec times[] = {status_modified(&before), status_modified(&before)};
    note_tree();
    assert_changed("");
    write_file("tree/file", "two");
    assert_int_equal(utimensat(AT_FDCWD, "tree/file", times, 0), 0);
    assert_changed("file");
}

TEST(swapped_folders_are_found_though_no_file_was_touched)
{
    note_tree();
    assert_int_equal(rename("tree/left", "tree/middle"), 0);
    assert_changed("left middle");
    assert_int_equal(rename("tree/right", "tree/left"), 0);
    assert_int_equal(rename("tree/middle", "tree/right"), 0);
    assert_changed("left/same right/same");
}

TEST(what_was_locked_becomes_readable_but_not_executable)
{
    note_tree();
    assert_int_equal(chmod("tree/left/same", 0), 0);
    assert_int_equal(chmod("tree/left", 0), 0);
    assert_changed("left/same");
    assert_int_equal(status_of("tree/left").st_mode & 0777, 0500);
    assert_int_equal(status_of("tree/left/same").st_mode & 0777, 0400);
}

/* Enough for threads. Each folder goes into an earlier one; the result names the files. */
static StringList grow_tree(Arena *arena, unsigned seed)
{
    StringList folders = {0}, files = {0};
    strings_add(arena, &folders, "");
    for (int i = 0; i < 900; i++) {
        const char *parent = folders.items[(size_t)rand_r(&seed) % folders.count];
        const char *path = path_join(arena, parent, arena_format(arena, "%d", i));
        const char *whole = path_join(arena, "tree", path);
        int kind = rand_r(&seed) % 8;
        if (kind == 0) {
            assert_int_equal(mkdir(whole, i % 2 ? 0755 : 0710), 0);
            strings_add(arena, &folders, path);
        } else if (kind == 1) {
            assert_int_equal(symlink("..", whole), 0);
        } else {
            write_file(whole, path);
            strings_add(arena, &files, path);
        }
    }
    return files;
}

typedef struct {
    Arena *arena;
    StringList lines;
} Listing;

static void add_line(Listing *listing, const char *top, const char *path)
{
    Arena *arena = listing->arena;
    const char *whole = path_join(arena, top, path);
    struct stat status = status_of(whole);
    struct timespec time =
        S_ISLNK(status.st_mode) ? (struct timespec){0} : status_modified(&status);
    AUTO_BUFFER Buffer content = {0};
    StringList names = {0};
    Error error;
    if (S_ISREG(status.st_mode))
        assert_ok(file_read(AT_FDCWD, whole, 999, &content, &error), error);
    if (S_ISDIR(status.st_mode))
        assert_ok(folder_list(arena, AT_FDCWD, whole, &names, &error), error);
    strings_add(arena, &listing->lines,
                arena_format(arena, "%s %o %lld.%ld %s", path, (unsigned)status.st_mode,
                             (long long)time.tv_sec, time.tv_nsec, buffer_text(&content)));
    list_each (name, &names)
        add_line(listing, top, path_join(arena, path, *name));
}

static StringList describe(Arena *arena, const char *top)
{
    Listing listing = {arena, .lines = {0}};
    add_line(&listing, top, "");
    strings_sort_unique(&listing.lines);
    return listing.lines;
}

static bool list_path(void *context, const WalkEntry *entry)
{
    Listing *listing = context;
    strings_add(listing->arena, &listing->lines, arena_copy(listing->arena, entry->path));
    return true;
}

TEST(a_large_tree_is_copied_walked_and_removed_with_each_entry_once)
{
    AUTO_ARENA Arena arena = {0};
    Error error;
    grow_tree(&arena, 1);
    assert_ok(copy_tree("tree", "copy", &(TreeCopy){.arena = &arena}, &error), error);
    StringList original = describe(&arena, "tree"), copy = describe(&arena, "copy");
    assert_string_equal(strings_join(&arena, &copy, "\n"), strings_join(&arena, &original, "\n"));

    Listing walked = {&arena, .lines = {0}};
    assert_ok(walk_tree("copy", list_path, &walked, &error), error);
    assert_int_equal(walked.lines.count, original.count - 1);
    strings_sort_unique(&walked.lines);
    assert_int_equal(walked.lines.count, original.count - 1);

    assert_int_equal(symlink("../../tree", "copy/left/out"), 0);
    assert_ok(tree_remove(AT_FDCWD, "copy", &error), error);
    assert_false(file_exists(AT_FDCWD, "copy"));
    assert_int_equal(describe(&arena, "tree").count, original.count);
}

#ifdef __linux__
static void *do_nothing(void *argument)
{
    return argument;
}

TEST(a_path_of_any_length_is_opened_with_two_descriptors)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUFFER Buffer path = {0};
    const char *name = arena_format(&arena, "%0250d", 0);
    AUTO_FD int top = open("tree", O_RDONLY | O_CLOEXEC);
    int folder = platform_open_beneath(top, ".", O_RDONLY, 0);
    if (folder < 0)
        skip(); /* no openat2() */
    for (int i = 0; i < 100; i++) {
        AUTO_FD int parent = folder;
        assert_int_equal(mkdirat(parent, name, 0700), 0);
        folder = openat(parent, name, O_RDONLY | O_CLOEXEC);
        buffer_format(&path, "%s%s", i ? "/" : "", name);
    }
    fd_close(&folder);
    leave_descriptors(2);
    AUTO_FD int deepest = platform_open_beneath(top, path.data, O_RDONLY, 0);
    assert_true(deepest >= 0);
}

/* A limit on processes would not hold for root, but no stack of this size can be had. */
TEST(a_large_tree_needs_no_second_thread)
{
    pthread_attr_t usual, impossible;
    pthread_t thread;
    assert_int_equal(pthread_getattr_default_np(&usual), 0);
    assert_int_equal(pthread_attr_init(&impossible), 0);
    assert_int_equal(pthread_attr_setstacksize(&impossible, SIZE_MAX / 4), 0);
    assert_int_equal(pthread_setattr_default_np(&impossible), 0);
    assert_int_not_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
    a_large_tree_is_copied_walked_and_removed_with_each_entry_once(state);
    assert_int_equal(pthread_setattr_default_np(&usual), 0);
}
#endif

TEST(a_large_tree_needs_few_descriptors)
{
    leave_descriptors(10);
    a_large_tree_is_copied_walked_and_removed_with_each_entry_once(state);
}

TEST(a_folder_that_cannot_be_searched_counts_as_changed_meanwhile)
{
    AUTO_ARENA Arena arena = {0};
    StringList paths = {0};
    strings_add(&arena, &paths, "left");
    const struct timespec later = {.tv_sec = time(NULL) + 1000};
    assert_int_equal(changed_since(&arena, "tree", &paths, later).count, 0);
    for (int count = 4; count >= 2; count--) {
        leave_descriptors(count);
        StringList changed = changed_since(&arena, "tree", &paths, later);
        assert_string_equal(strings_join(&arena, &changed, " "), "left");
    }
}

TEST(each_change_in_a_large_tree_is_found)
{
    AUTO_ARENA Arena arena = {0};
    StringList files = grow_tree(&arena, 2), edited = {0};
    note_tree();
    for (size_t i = 0; i < files.count; i += 7) {
        const char *path = path_join(&arena, "tree", files.items[i]);
        assert_int_equal(i % 2 ? unlink(path) : chmod(path, 0), 0);
        strings_add(&arena, &edited, files.items[i]);
    }
    strings_sort_unique(&edited);
    assert_changed(strings_join(&arena, &edited, " "));
}

static bool fail_at_third_level(void *context, FolderVisit *visit, Error *error)
{
    (void)context;
    if (visit->depth == 3)
        return error_set(error, "too far");
    if (!visit_open(visit, error))
        return false;
    list_each (name, &visit->names) {
        struct stat status;
        if (fstatat(visit->fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode))
            visit_enter(visit, *name, false);
    }
    return true;
}

TEST(a_failure_on_any_thread_is_the_walks)
{
    AUTO_ARENA Arena arena = {0};
    Error error;
    grow_tree(&arena, 3);
    for (int i = 0; i < 300; i++) /* so that threads run from the second folder on */
        write_file(arena_format(&arena, "tree/more-%d", i), "");
    AUTO_FD int top = open("tree", O_RDONLY | O_CLOEXEC);
    assert_false(tree_walk(top, fail_at_third_level, NULL, &error));
    assert_string_equal(error.message, "too far");
}

#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, enter_new_tree, remove_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TREE(a_copy_keeps_modes_times_links_and_holes),
        IN_TREE(an_edit_is_found_though_it_keeps_size_and_time),
        IN_TREE(swapped_folders_are_found_though_no_file_was_touched),
        IN_TREE(what_was_locked_becomes_readable_but_not_executable),
        IN_TREE(a_large_tree_is_copied_walked_and_removed_with_each_entry_once),
#ifdef __linux__
        IN_TREE(a_path_of_any_length_is_opened_with_two_descriptors),
        IN_TREE(a_large_tree_needs_no_second_thread),
#endif
        IN_TREE(a_large_tree_needs_few_descriptors),
        IN_TREE(a_folder_that_cannot_be_searched_counts_as_changed_meanwhile),
        IN_TREE(each_change_in_a_large_tree_is_found),
        IN_TREE(a_failure_on_any_thread_is_the_walks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
