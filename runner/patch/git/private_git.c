#include "runner/patch/git/private_git.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LARGEST_LISTING = 256 << 20
};

static const char config[] = "[core]\n"
                             "repositoryformatversion = 1\n"
                             "bare = true\n"
                             "hooksPath = /dev/null\n"
                             "fsync = none\n"
                             "compression = 1\n"
                             "bigFileThreshold = 32m\n"
                             "commitGraph = false\n"
                             "multiPackIndex = false\n"
                             "safecrlf = false\n"
                             "[diff]\n"
                             "renameLimit = 3000\n"
                             "[pack]\n"
                             "useBitmaps = false\n"
                             "[fastimport]\n"
                             "unpackLimit = 0\n"
                             "[gc]\n"
                             "auto = 0\n"
                             "[maintenance]\n"
                             "auto = false\n";

/* Outranks each .gitattributes: only its content makes a file binary. */
static const char attributes[] = "* !diff !filter\n";

static bool write_text(const PrivateGit *git, const char *name, const char *text, Error *error)
{
    return file_write(AT_FDCWD, path_join(git->arena, git->folder, name), text, strlen(text), 0600,
                      error);
}

bool git_write_file(const PrivateGit *git, const char *name, const Buffer *content, Error *error)
{
    return write_text(git, name, buffer_text(content), error);
}

bool git_add_config(const PrivateGit *git, const char *text, Error *error)
{
    AUTO_BUFFER Buffer whole = {0};
    if (!file_read(AT_FDCWD, path_join(git->arena, git->folder, "config"), SIZE_MAX, &whole, error))
        return false;
    buffer_add_text(&whole, text);
    return git_write_file(git, "config", &whole, error);
}

bool git_create(Arena *arena, const char *program, const char *folder, bool sha256, PrivateGit *git,
                Error *error)
{
    *git = (PrivateGit){arena, program, folder, .start_folder = folder, .deadline = -1};
    strings_add(arena, &git->environment, arena_format(arena, "GIT_DIR=%s", folder),
                arena_format(arena, "HOME=%s", folder), arena_format(arena, "TMPDIR=%s", folder),
                "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
                "GIT_LITERAL_PATHSPECS=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
                "PATH=/usr/bin:/bin");
    /* Else glibc grows and trims git's heap for each small file, which takes most of the time. */
    strings_add(arena, &git->environment, "MALLOC_TOP_PAD_=4194304");
    /* Without a cache that it can write, the git of macOS looks for Xcode on every start. */
    strings_add(arena, &git->environment, arena_format(arena, "xcrun_db=%s/xcrun_db", folder));

    static const char *const parts[] = {"objects/info", "objects/pack", "refs", "info"};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (!folder_make(AT_FDCWD, path_join(arena, folder, parts[i]), 0700, error))
            return false;
    return write_text(git, "config", config, error) &&
           (!sha256 || git_add_config(git, "[extensions]\nobjectformat = sha256\n", error)) &&
           write_text(git, "HEAD", "ref: refs/unborn\n", error) &&
           write_text(git, "info/attributes", attributes, error);
}

PrivateGit git_with(const PrivateGit *git, const char *name, const char *value)
{
    PrivateGit copy = *git;
    copy.environment = strings_copy(git->arena, &git->environment);
    environment_set(git->arena, &copy.environment, name, value);
    return copy;
}

static ProcessSpec spec_for(const PrivateGit *git, const char *const *words)
{
    ProcessSpec spec = {
        .program = git->program,
        .environment = git->environment,
        .folder = git->start_folder,
    };
    strings_add(git->arena, &spec.argv, "git");
    strings_add_array(git->arena, &spec.argv, words);
    return spec;
}

static bool fail_with(const PrivateGit *git, const char *command, int status, const Buffer *said,
                      Error *error)
{
    StringList lines = strings_split(git->arena, buffer_text(said), "\r\n");
    const char *text = strings_join(git->arena, &lines, "; ");
    if (strstr(text, strerror(ENOSPC)) || strstr(text, "Out of diskspace")) {
        errno = ENOSPC;
        return error_errno(error, "git cannot write in %s", git->folder);
    }
    return error_set(error, "git %s ended with status %d: %.1000s", command, status, text);
}

bool git_run(const PrivateGit *git, const char *const *words, const Buffer *input, Buffer *output,
             Error *error)
{
    AUTO_BUFFER Buffer said = {0};
    ProcessSpec spec = spec_for(git, words);
    ProcessCapture capture = {input, output ? output : &said, &said, clock_left(git->deadline)};
    int status = 0;
    if (!process_run(&spec, &capture, &status, error))
        return error_wrap(error, "git %s", words[0]);
    return status == 0 || fail_with(git, words[0], status, &said, error);
}

bool git_run_silently(const PrivateGit *git, const char *const *words, const Buffer *input,
                      Error *error)
{
    AUTO_BUFFER Buffer said = {0};
    ProcessSpec spec = spec_for(git, words);
    ProcessCapture capture = {input, &said, &said, clock_left(git->deadline)};
    int status = 0;
    if (!process_run(&spec, &capture, &status, error))
        return error_wrap(error, "git %s", words[0]);
    return (status == 0 && said.size == 0) || fail_with(git, words[0], status, &said, error);
}

const char *git_answer(const PrivateGit *git, const char *const *words, Error *error)
{
    AUTO_BUFFER Buffer output = {0};
    return git_run(git, words, NULL, &output, error) ? text_trim(git->arena, buffer_text(&output))
                                                     : NULL;
}

StringList git_split_paths(const PrivateGit *git, const Buffer *output)
{
    StringList paths = {0};
    for (size_t at = 0; at < output->size; at += strlen(output->data + at) + 1)
        strings_add(git->arena, &paths, arena_copy(git->arena, output->data + at));
    strings_sort_unique(&paths);
    return paths;
}

/* The output goes to a file, so that git never waits for us while we wait for it. Its few words
 * of complaint go to a pipe, which works on a full disk too. */
bool git_run_fed(const PrivateGit *git, const char *const *words, GitFeed *feed, void *context,
                 Buffer *output, Error *error)
{
    const char *path = path_join(git->arena, git->folder, "output");
    AUTO_FD int output_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (output_fd < 0)
        return error_errno(error, "cannot create %s", path);
    AUTO_FD int its_input = -1, our_input = -1, its_errors = -1, our_errors = -1;
    if (!fd_pipe(&its_input, &our_input, error) || !fd_pipe(&our_errors, &its_errors, error))
        return false;
    ProcessSpec spec = spec_for(git, words);
    spec.fds = (const int[]){its_input, output_fd, its_errors};
    spec.fd_count = 3;
    pid_t pid = 0;
    if (!process_start(&spec, &pid, error))
        return false;
    fd_close(&its_input);
    fd_close(&its_errors);

    bool fed = feed(context, our_input, error);
    fd_close(&our_input);
    if (git->deadline >= 0 && !process_ends_within(pid, clock_left(git->deadline)))
        kill(pid, SIGKILL);
    AUTO_BUFFER Buffer said = {0};
    bool heard = fd_read_all(our_errors, SIZE_MAX, &said, error);
    int status = process_wait(pid);
    if (!heard || (!fed && error->code != EPIPE))
        return false;
    if (!fed || status != 0)
        return fail_with(git, words[0], status, &said, error);
    return file_read(AT_FDCWD, path, SIZE_MAX, output, error);
}

typedef struct {
    int input, output, errors; /* our ends, each -1 once it is done with */
    size_t sent;
    Buffer said;
} Pipes;

static void pipes_close(Pipes *pipes)
{
    fd_close(&pipes->input);
    fd_close(&pipes->output);
    fd_close(&pipes->errors);
    buffer_free(&pipes->said);
}

static bool start_piped(const PrivateGit *git, const char *const *words, Pipes *pipes, pid_t *pid,
                        Error *error)
{
    AUTO_FD int its_input = -1, its_output = -1, its_errors = -1;
    if (!fd_pipe(&its_input, &pipes->input, error) ||
        !fd_pipe(&pipes->output, &its_output, error) ||
        !fd_pipe(&pipes->errors, &its_errors, error) || !fd_set_nonblocking(pipes->input, error))
        return false;
    ProcessSpec spec = spec_for(git, words);
    spec.fds = (const int[]){its_input, its_output, its_errors};
    spec.fd_count = 3;
    return process_start(&spec, pid, error);
}

static void send_some(Pipes *pipes, const Buffer *input)
{
    ssize_t size = write(pipes->input, buffer_text(input) + pipes->sent, input->size - pipes->sent);
    if (size > 0)
        pipes->sent += (size_t)size;
    if (pipes->sent == input->size || (size < 0 && errno != EAGAIN && errno != EINTR))
        fd_close(&pipes->input);
}

static size_t receive_some(int *fd, char *bytes, size_t capacity)
{
    ssize_t size = fd_read(*fd, bytes, capacity);
    if (size <= 0)
        fd_close(fd);
    return size > 0 ? (size_t)size : 0;
}

static bool pump(const PrivateGit *git, Pipes *pipes, const Buffer *input, GitDrain *drain,
                 void *context, Error *error)
{
    char bytes[65536];
    while (pipes->output >= 0 || pipes->errors >= 0) {
        struct pollfd ends[] = {{.fd = pipes->input, .events = POLLOUT},
                                {.fd = pipes->output, .events = POLLIN},
                                {.fd = pipes->errors, .events = POLLIN}};
        int left = clock_left(git->deadline);
        if (left == 0)
            return error_set(error, "git did not end in time");
        if (poll(ends, ARRAY_COUNT(ends), left) < 0 && errno != EINTR)
            return error_errno(error, "cannot wait for git");
        if (ends[0].revents)
            send_some(pipes, input);
        size_t size = ends[1].revents ? receive_some(&pipes->output, bytes, sizeof bytes) : 0;
        if (size > 0 && !drain(context, bytes, size, error))
            return false;
        size = ends[2].revents ? receive_some(&pipes->errors, bytes, sizeof bytes) : 0;
        if (pipes->said.size < sizeof bytes)
            buffer_add(&pipes->said, bytes, size);
    }
    return true;
}

bool git_run_drained(const PrivateGit *git, const char *const *words, const Buffer *input,
                     GitDrain *drain, void *context, Error *error)
{
    CLEANUP(pipes_close) Pipes pipes = {.input = -1, .output = -1, .errors = -1};
    pid_t pid = 0;
    if (!start_piped(git, words, &pipes, &pid, error))
        return false;
    bool drained = pump(git, &pipes, input ? input : &(Buffer){0}, drain, context, error);
    if (!drained)
        kill(pid, SIGKILL);
    int status = process_wait(pid);
    return drained && (status == 0 || fail_with(git, words[0], status, &pipes.said, error));
}

static bool add_to_listing(void *listing, const char *bytes, size_t size, Error *error)
{
    if (((Buffer *)listing)->size + size > LARGEST_LISTING)
        return error_set(error, "there are too many files: their list is larger than %s",
                         size_text(LARGEST_LISTING).text);
    buffer_add(listing, bytes, size);
    return true;
}

bool git_run_listing(const PrivateGit *git, const char *const *words, const Buffer *input,
                     Buffer *output, Error *error)
{
    return git_run_drained(git, words, input, add_to_listing, output, error);
}

void git_configure(PrivateGit *git, const char *setting)
{
    const char *earlier = environment_get(&git->environment, "GIT_CONFIG_PARAMETERS");
    AUTO_BUFFER Buffer all = {0};
    buffer_add_text(&all, earlier ? earlier : "");
    buffer_add_text(&all, all.size ? " '" : "'");
    for (const char *at = setting; *at; at++) {
        if (*at == '\'')
            buffer_add_text(&all, "'\\'");
        buffer_add_char(&all, *at);
    }
    buffer_add_char(&all, '\'');
    *git = git_with(git, "GIT_CONFIG_PARAMETERS", arena_copy(git->arena, buffer_text(&all)));
}
