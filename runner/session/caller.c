#include "runner/session/caller.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

Caller caller_of_process(void)
{
    /* A terminal that is not the controlling one has no foreground to be out of. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    mode_t file_mask = umask(0);
    umask(file_mask);
    return (Caller){
        .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
        .foreground = foreground < 0 || foreground == getpgrp(),
        .defuse = log_is_read_by_github(),
        .file_mask = file_mask,
    };
}

bool caller_converses_on(const Caller *caller, int stream)
{
    return caller->foreground && isatty(caller->fds[STDIN_FILENO]) && isatty(caller->fds[stream]);
}

bool caller_gives_input(const Caller *caller)
{
    int input = caller->fds[STDIN_FILENO];
    return input >= 0 && (caller->foreground || !isatty(input));
}

static bool is_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool caller_merges_outputs(const Caller *caller)
{
    return is_same_file(caller->fds[STDOUT_FILENO], caller->fds[STDERR_FILENO]);
}

void callers_meet(Caller *one, Caller *other)
{
    for (size_t i = 0; i < ARRAY_COUNT(one->crowded); i++) {
        for (size_t j = 0; j < ARRAY_COUNT(other->crowded); j++) {
            if (is_same_file(one->fds[STDOUT_FILENO + i], other->fds[STDOUT_FILENO + j]))
                one->crowded[i] = other->crowded[j] = true;
        }
    }
}
