#include "collect/rank_ends.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/casualties.h"
#include "base/array.h"
#include "base/file.h"
#include "base/syscalls.h"
#include "base/text.h"
#include "collect/hang_ups.h"

/* Each takes a descriptor. */
#define MAX_WATCHED 1024
/* The other ranks that are looked at when one has died. */
#define WITNESSES 4
/* A rank that is killed is gone this soon after its connections. */
#define DYING_SECONDS 1.0
#define STAT_SIZE 1024
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

/* Numbered as in proc(5). */
enum field {
    STATE = 3,
    FLAGS = 9,
    PENDING_SIGNALS = 31,
    EXIT_CODE = 52
};

/* The kernel's struct pidfd_info, which older headers lack. */
struct pid_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};
#define PID_INFO_EXIT 8
#define GET_PID_INFO _IOWR(0xFF, 11, struct pid_info)

struct watched {
    int fd;
    int status;             /* As from wait(), or JM_STATUS_UNKNOWN. */
    double start_time;      /* 0 for the first to hold its place. */
    struct jm_casualty end; /* Its time is 0 while it lives. */
    int hang_up;            /* Its number in collect/hang_ups.h, or -1. */
    double hang_up_time;
};

struct jm_rank_ends {
    struct jm_steady_clock clock;
    int epoll, hang_ups;
    struct watched *ranks; /* Those that live, or are not yet booked. */
    size_t count;
    struct jm_place *places; /* Of all that were watched. */
    size_t place_count;
    double last_end_time;
};

struct jm_rank_ends *jm_rank_ends_create(struct jm_steady_clock clock)
{
    struct jm_rank_ends *ends = calloc(1, sizeof *ends);
    if (ends)
        *ends = (struct jm_rank_ends){.clock = clock, .epoll = -1, .hang_ups = -1};
    return ends;
}

void jm_rank_ends_destroy(struct jm_rank_ends *ends)
{
    if (!ends)
        return;
    for (size_t i = 0; i < ends->count; i++)
        close(ends->ranks[i].fd);
    if (ends->epoll >= 0)
        close(ends->epoll);
    if (ends->hang_ups >= 0)
        close(ends->hang_ups);
    free(ends->ranks);
    free(ends->places);
    free(ends);
}

int jm_rank_ends_fd(const struct jm_rank_ends *ends)
{
    return ends ? ends->epoll : -1;
}

static int status_once_reaped(int fd)
{
    struct pid_info info = {.mask = PID_INFO_EXIT};
    return ioctl(fd, GET_PID_INFO, &info) == 0 && (info.mask & PID_INFO_EXIT) ? info.exit_code
                                                                              : JM_STATUS_UNKNOWN;
}

/* Its state, and then the numbers; NULL if it is gone. */
static const char *read_stat(int32_t pid, char text[STAT_SIZE])
{
    char name[32];
    snprintf(name, sizeof name, "%d/stat", pid);
    /* A process name may contain ')', so search from the right. */
    const char *at =
        jm_read_text("/proc", name, text, STAT_SIZE, NULL) > 0 ? strrchr(text, ')') : NULL;
    return at && at[1] ? at + 2 : NULL;
}

static long stat_field(const char *stat, enum field field)
{
    for (int i = STATE; stat && i < (int)field; i++)
        stat = strchr(stat + 1, ' ');
    return stat ? strtol(stat, NULL, 10) : -1;
}

static int status_of_zombie(int32_t pid)
{
    char text[STAT_SIZE];
    const char *stat = read_stat(pid, text);
    return stat && stat[0] == 'Z' ? (int)stat_field(stat, EXIT_CODE) : JM_STATUS_UNKNOWN;
}

/* A fatal signal shows as a pending KILL, and then in the flags. */
static bool is_untouched(int32_t pid)
{
    char text[STAT_SIZE];
    const char *stat = read_stat(pid, text);
    return stat && !(stat_field(stat, FLAGS) & (PF_EXITING | PF_SIGNALED)) &&
           !(stat_field(stat, PENDING_SIGNALS) & (1 << (SIGKILL - 1) | 1 << (SIGTERM - 1)));
}

/* Only the first to end is asked about, since those after it may have followed. */
static bool died_apart(const struct jm_rank_ends *ends, const struct watched *dead)
{
    size_t untouched = 0;
    if (dead->status == 0)
        return false;
    for (const struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++) {
        if (rank == dead || rank->end.place.launcher != dead->end.place.launcher ||
            (rank->end.time > 0 && rank->status == 0))
            continue;
        if (rank->end.time > 0 || !is_untouched(rank->end.pid))
            return false;
        if (++untouched == WITNESSES)
            break;
    }
    return untouched > 0;
}

/* No two are the same, so that they keep the order of what was seen. */
static double next_time(struct jm_rank_ends *ends)
{
    double now = jm_steady_now(ends->clock), next = ends->last_end_time + 1e-6;
    return ends->last_end_time = now > next ? now : next;
}

static void notice_hang_ups(struct jm_rank_ends *ends)
{
    for (int number; ends->hang_ups >= 0 && (number = jm_hang_ups_next(ends->hang_ups)) >= 0;)
        for (struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++)
            if (rank->hang_up == number)
                rank->hang_up_time = next_time(ends);
}

static bool has_just_hung_up(const struct watched *rank, double now)
{
    return rank->hang_up_time > 0 && now - rank->hang_up_time < DYING_SECONDS;
}

void jm_rank_ends_notice(struct jm_rank_ends *ends)
{
    /* The kernel lists them in the order in which they ended. */
    struct epoll_event event;
    while (ends && ends->epoll >= 0 && epoll_wait(ends->epoll, &event, 1, 0) == 1) {
        notice_hang_ups(ends);
        for (struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++) {
            if (rank->fd == event.data.fd) {
                epoll_ctl(ends->epoll, EPOLL_CTL_DEL, rank->fd, NULL);
                rank->end.time = next_time(ends);
                rank->status = status_of_zombie(rank->end.pid);
                rank->end.apart = died_apart(ends, rank);
            }
        }
    }
}

static bool has_own_run(const struct jm_profile *profile, struct jm_place place)
{
    for (size_t i = 0; i < profile->run_count; i++)
        if (jm_place_equal(profile->runs[i].place, place))
            return true;
    return false;
}

/* Returns whether it was known. */
static bool note_place(struct jm_rank_ends *ends, struct jm_place place)
{
    for (size_t i = 0; i < ends->place_count; i++)
        if (jm_place_equal(ends->places[i], place))
            return true;
    if (JM_ARRAY_PUSH(ends->places, ends->place_count))
        ends->places[ends->place_count - 1] = place;
    return false;
}

static int watch_connection(struct jm_rank_ends *ends, int32_t pid)
{
    if (ends->hang_ups < 0 && (ends->hang_ups = jm_hang_ups_open()) >= 0)
        epoll_ctl(ends->epoll, EPOLL_CTL_ADD, ends->hang_ups,
                  &(struct epoll_event){.events = EPOLLIN, .data.fd = ends->hang_ups});
    return ends->hang_ups < 0 ? -1 : jm_hang_ups_watch(ends->hang_ups, pid);
}

static void watch(struct jm_rank_ends *ends, int32_t pid, const char *name, struct jm_place place)
{
    if (ends->epoll < 0)
        ends->epoll = epoll_create1(EPOLL_CLOEXEC);
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return;
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    struct watched *rank = epoll_ctl(ends->epoll, EPOLL_CTL_ADD, fd, &event) == 0
                               ? JM_ARRAY_PUSH(ends->ranks, ends->count)
                               : NULL;
    if (!rank) {
        close(fd);
        return;
    }
    double start_time = note_place(ends, place) ? jm_steady_now(ends->clock) : 0;
    *rank = (struct watched){
        .fd = fd,
        .status = JM_STATUS_UNKNOWN,
        .start_time = start_time,
        .end = {.pid = pid, .place = place},
        .hang_up = place.launcher == JM_LAUNCHER_PMI ? watch_connection(ends, pid) : -1};
    jm_copy_text(rank->end.name, sizeof rank->end.name, name);
}

void jm_rank_ends_meet(struct jm_rank_ends *ends, int32_t pid, const char *name,
                       struct jm_place place, const struct jm_profile *profile)
{
    if (!ends || place.launcher == JM_LAUNCHER_NONE)
        return;
    for (struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++) {
        if (rank->end.pid == pid) {
            jm_copy_text(rank->end.name, sizeof rank->end.name, name);
            return;
        }
        if (rank->end.time == 0 && jm_place_equal(rank->end.place, place))
            return;
    }
    if (ends->count < MAX_WATCHED && !has_own_run(profile, place))
        watch(ends, pid, name, place);
}

/* All that can be said of a rank whose status is not known. */
static bool left_mpi_open(const struct jm_profile *profile, struct jm_place place)
{
    for (size_t i = 0; i < profile->tally.rank_count; i++) {
        const struct jm_rank_mpi *rank = &profile->tally.ranks[i];
        if (!jm_place_equal(rank->place, place))
            continue;
        for (size_t j = 0; j < rank->call_count; j++)
            if (strcmp(rank->calls[j].name, "MPI_Finalize") == 0)
                return false;
        return rank->call_count > 0;
    }
    return false;
}

static int status_of(const struct watched *rank)
{
    int status = status_once_reaped(rank->fd);
    return status == JM_STATUS_UNKNOWN ? rank->status : status;
}

static bool book(const struct jm_rank_ends *ends, struct watched *rank, struct jm_profile *profile)
{
    int status = status_of(rank);
    if (status == 0 || (status == JM_STATUS_UNKNOWN && !left_mpi_open(profile, rank->end.place)))
        return false;
    if (status != JM_STATUS_UNKNOWN) {
        rank->end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        rank->end.exit_code = WIFSIGNALED(status) ? 0 : WEXITSTATUS(status);
    }
    for (size_t i = 0; i < ends->place_count; i++)
        rank->end.watched += ends->places[i].launcher == rank->end.place.launcher;
    jm_casualties_add(profile, &rank->end, rank->start_time);
    return true;
}

static int by_end(const void *left, const void *right)
{
    const struct watched *a = left, *b = right;
    return (a->end.time > b->end.time) - (a->end.time < b->end.time);
}

/* A rank that was killed died when it hung up. Any other may have hung up in MPI_Finalize. */
static void date_kills(struct jm_rank_ends *ends)
{
    for (struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++) {
        int status = rank->end.time > 0 ? status_of(rank) : 0;
        if (status != JM_STATUS_UNKNOWN && WIFSIGNALED(status) &&
            has_just_hung_up(rank, rank->end.time))
            rank->end.time = rank->hang_up_time;
    }
}

bool jm_rank_ends_book(struct jm_rank_ends *ends, struct jm_profile *profile)
{
    if (!ends || ends->count == 0)
        return false;
    date_kills(ends);
    qsort(ends->ranks, ends->count, sizeof *ends->ranks, by_end);
    bool any = false;
    size_t living = 0;
    for (struct watched *rank = ends->ranks; rank < ends->ranks + ends->count; rank++) {
        if (rank->end.time == 0) {
            living++;
            continue;
        }
        any |= book(ends, rank, profile);
        close(rank->fd);
    }
    for (size_t i = 0; i < ends->count; i++)
        jm_casualties_note_start(profile, ends->ranks[i].start_time);
    ends->count = living;
    return any;
}
