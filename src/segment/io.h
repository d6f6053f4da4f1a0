/* The body of a JM_SEGMENT_IO segment: totals of file I/O, for each function and mount. */
#ifndef JM_SEGMENT_IO_H
#define JM_SEGMENT_IO_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define JM_IO_MAX_MOUNTS 48
#define JM_IO_MAX_CELLS 240
/* A request to the kernel for at most this many bytes is small. */
#define JM_IO_SMALL_BYTES 4096
/* The first ends at 256 bytes, each next at four times as many, and the last never. */
#define JM_IO_SIZES 9

/* The interface, the operation and the system call. Their order is stored: add only at the end. */
#define JM_IO_FUNCTIONS(X)                             \
    X(OPEN, "posix", "open", "openat")                 \
    X(CLOSE, "posix", "close", "close")                \
    X(SEEK, "posix", "seek", "lseek")                  \
    X(STAT, "posix", "stat", "newfstatat")             \
    X(STATX, "posix", "stat", "statx")                 \
    X(TRUNCATE, "posix", "resize", "ftruncate")        \
    X(ALLOCATE, "posix", "resize", "fallocate")        \
    X(FSYNC, "posix", "sync", "fsync")                 \
    X(FDATASYNC, "posix", "sync", "fdatasync")         \
    X(SYNC_RANGE, "posix", "sync", "sync_file_range")  \
    X(READ, "posix", "read", "read")                   \
    X(PREAD, "posix", "read", "pread64")               \
    X(READV, "posix", "read", "readv")                 \
    X(PREADV, "posix", "read", "preadv")               \
    X(PREADV2, "posix", "read", "preadv2")             \
    X(COPY_SOURCE, "posix", "read", NULL)              \
    X(WRITE, "posix", "write", "write")                \
    X(PWRITE, "posix", "write", "pwrite64")            \
    X(WRITEV, "posix", "write", "writev")              \
    X(PWRITEV, "posix", "write", "pwritev")            \
    X(PWRITEV2, "posix", "write", "pwritev2")          \
    X(COPY_RANGE, "posix", "write", "copy_file_range") \
    X(SENDFILE, "posix", "write", "sendfile")          \
    X(STREAM_OPEN, "stdio", "open", "openat")          \
    X(STREAM_CLOSE, "stdio", "close", "close")         \
    X(STREAM_SEEK, "stdio", "seek", "lseek")           \
    X(STREAM_FLUSH, "stdio", "flush", "write")         \
    X(STREAM_READ, "stdio", "read", "read")            \
    X(STREAM_WRITE, "stdio", "write", "write")

enum jm_io_function {
#define X(id, api, operation, syscall) JM_IO_##id,
    JM_IO_FUNCTIONS(X)
#undef X
    JM_IO_FUNCTION_COUNT
};

struct jm_io_mount {
    char point[168];
    char type[24];
};

struct jm_io_totals {
    _Atomic uint64_t requests; /* Calls that reached the kernel, as most of stdio's do not. */
    _Atomic uint64_t bytes;
    _Atomic uint64_t ns;
};

/* Several cells may stand for one function and mount, so that threads seldom share one. */
struct jm_io_cell {
    _Atomic uint32_t function; /* Plus one; 0 while unused. Set after `mount` and its names. */
    uint32_t mount;
    _Atomic uint64_t calls[JM_IO_SIZES]; /* By the bytes that each moved. */
    struct jm_io_totals small, others;
};

struct jm_io_body {
    _Atomic uint32_t cell_count; /* Above JM_IO_MAX_CELLS if something found no cell. */
    uint32_t unused[15];
    struct jm_io_mount mounts[JM_IO_MAX_MOUNTS];
    struct jm_io_cell cells[JM_IO_MAX_CELLS];
};

_Static_assert(sizeof(struct jm_io_cell) == 128, "the layout is a stored format");
_Static_assert(offsetof(struct jm_io_body, cells) == 9280, "the layout is a stored format");

static inline unsigned jm_io_size_index(uint64_t bytes)
{
    if (bytes <= 256)
        return 0;
    unsigned index = (unsigned)(57 - __builtin_clzll(bytes - 1)) / 2;
    return index < JM_IO_SIZES ? index : JM_IO_SIZES - 1;
}

#endif
