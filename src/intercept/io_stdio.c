/* The stdio functions. libc's own calls to the kernel cannot be wrapped, so a stream's buffer tells
 * whether a call made one. Its pointers are read without the lock: another thread can make a call
 * pass for the wrong kind, but cannot change a count of calls or bytes. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "intercept/io_export.h"
#include "intercept/io_mounts.h"
#include "intercept/io_record.h"

/* glibc's flag of a stream that has a descriptor. */
#define IS_FILE_STREAM 0x2000
#define ANY_SIZE SIZE_MAX

struct call {
    FILE *stream;
    unsigned mount;
    size_t held;    /* Bytes in the buffer: unread, or unwritten. */
    uint64_t start; /* 0 if the buffer is sure to serve it. */
};

static inline int fd_of(const FILE *stream)
{
    return stream && (stream->_flags & IS_FILE_STREAM) ? stream->_fileno : -1;
}

static inline unsigned mount_of(const FILE *stream)
{
    int fd = fd_of(stream);
    return fd < 0 ? JM_IO_NO_FILE : jm_io_mount_of(fd);
}

static inline size_t between(const char *from, const char *to)
{
    return (uintptr_t)to > (uintptr_t)from ? (uintptr_t)to - (uintptr_t)from : 0;
}

static inline size_t unread(const FILE *stream)
{
    return between(stream->_IO_read_ptr, stream->_IO_read_end);
}

static inline size_t unwritten(const FILE *stream)
{
    return between(stream->_IO_write_base, stream->_IO_write_ptr);
}

static inline void begin_read(struct call *call, size_t most)
{
    call->held = unread(call->stream);
    call->start = most <= call->held ? 0 : jm_ticks();
}

static inline void end_read(const struct call *call, size_t bytes)
{
    size_t fetched = bytes + unread(call->stream) - call->held;
    if (call->start && (fetched || !bytes))
        jm_io_count(JM_IO_STREAM_READ, call->mount, fd_of(call->stream), call->start, bytes,
                    fetched);
    else
        jm_io_count_untimed(JM_IO_STREAM_READ, call->mount, bytes);
}

static inline void begin_write(struct call *call, size_t most)
{
    FILE *stream = call->stream;
    call->held = unwritten(stream);
    call->start = most <= between(stream->_IO_write_ptr, stream->_IO_write_end) ? 0 : jm_ticks();
}

static inline void end_writing(const struct call *call, enum jm_io_function function, size_t bytes)
{
    size_t sent = call->held + bytes - unwritten(call->stream);
    if (call->start && sent)
        jm_io_count(function, call->mount, fd_of(call->stream), call->start,
                    function == JM_IO_STREAM_FLUSH ? sent : bytes, sent);
    else
        jm_io_count_untimed(function, call->mount, bytes);
}

static inline void end_write(const struct call *call, size_t bytes)
{
    end_writing(call, JM_IO_STREAM_WRITE, bytes);
}

#define begin_flush begin_write
static inline void end_flush(const struct call *call, size_t bytes)
{
    end_writing(call, JM_IO_STREAM_FLUSH, bytes);
}

static inline void begin_seek(struct call *call, size_t most)
{
    (void)most;
    call->start = jm_ticks();
}

static inline void end_seek(const struct call *call, size_t bytes)
{
    jm_io_count(JM_IO_STREAM_SEEK, call->mount, fd_of(call->stream), call->start, bytes,
                JM_IO_NO_DATA);
}

/* scanf does not say how much it took, but the buffer does, unless it was filled twice. */
static size_t scanned(const struct call *call, int result)
{
    size_t left = unread(call->stream);
    if (result == EOF || feof_unlocked(call->stream))
        return call->held;
    return left <= call->held
               ? call->held - left
               : call->held + between(call->stream->_IO_read_base, call->stream->_IO_read_ptr);
}

static FILE *opened(FILE *stream, uint64_t start)
{
    uint64_t end = jm_ticks();
    unsigned mount = stream ? jm_io_look_up(fd_of(stream)) : JM_IO_UNKNOWN_MOUNT;
    jm_io_count(JM_IO_STREAM_OPEN, mount, -1, start + (jm_ticks() - end), 0, JM_IO_NO_DATA);
    return stream;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* `most` is how many bytes the call may move, and `bytes` how many it did. */
#define ON(file, type, name, kind, parameters, arguments, most, bytes) \
    JM_IO_WRAP(type, name, parameters)                                 \
    {                                                                  \
        struct call call = {.stream = file, .mount = mount_of(file)};  \
        if (call.mount == JM_IO_NO_FILE)                               \
            return JM_IO_NEXT(name) arguments;                         \
        begin_##kind(&call, most);                                     \
        type result = JM_IO_NEXT(name) arguments;                      \
        end_##kind(&call, bytes);                                      \
        return result;                                                 \
    }
#define POSITIVE(result) ((result) > 0 ? (size_t)(result) : 0)

#define BLOCKS(name, kind)                                                                \
    ON(stream, size_t, name, kind, (void *data, size_t size, size_t count, FILE *stream), \
       (data, size, count, stream), size *count, size *result)
#define BLOCKS_CHECKED(name)                                               \
    ON(stream, size_t, name, read,                                         \
       (void *data, size_t room, size_t size, size_t count, FILE *stream), \
       (data, room, size, count, stream), size *count, size *result)
#define GET(name) ON(stream, int, name, read, (FILE * stream), (stream), 1, result != EOF)
#define PUT(name) ON(stream, int, name, write, (int c, FILE *stream), (c, stream), 1, result != EOF)
#define GET_LINE(name, parameters, arguments) \
    ON(stream, char *, name, read, parameters, arguments, (size_t)size, result ? strlen(line) : 0)
#define GET_UNTIL(name)                                                                  \
    ON(stream, ssize_t, name, read, (char **line, size_t *size, int last, FILE *stream), \
       (line, size, last, stream), ANY_SIZE, POSITIVE(result))
#define PUT_TEXT(name)                                                                           \
    ON(stream, int, name, write, (const char *text, FILE *stream), (text, stream), strlen(text), \
       result == EOF ? 0 : strlen(text))
#define PRINT(file, name, parameters, arguments) \
    ON(file, int, name, write, parameters, arguments, ANY_SIZE, POSITIVE(result))
#define SCAN(name)                                                                 \
    ON(stream, int, name, read, (FILE * stream, const char *format, va_list rest), \
       (stream, format, rest), ANY_SIZE, scanned(&call, result))
#define FLUSH(name) ON(stream, int, name, flush, (FILE * stream), (stream), ANY_SIZE, 0)
#define SEEK(name) \
    ON(stream, int, name, seek, (FILE * stream, off_t at, int whence), (stream, at, whence), 0, 0)

#define VARIADIC(name, parameters, with_list, arguments) \
    JM_IO_EXPORT(int, name, parameters)                  \
    {                                                    \
        va_list rest;                                    \
        va_start(rest, format);                          \
        int result = wrap_##with_list arguments;         \
        va_end(rest);                                    \
        return result;                                   \
    }
#define SCAN_BOTH(name, with_list) \
    SCAN(with_list)                \
    VARIADIC(name, (FILE * stream, const char *format, ...), with_list, (stream, format, rest))

#define OPEN(name)                                                 \
    JM_IO_WRAP(FILE *, name, (const char *path, const char *mode)) \
    {                                                              \
        uint64_t start = jm_ticks();                               \
        return opened(JM_IO_NEXT(name)(path, mode), start);        \
    }
#define REOPEN(name)                                                             \
    JM_IO_WRAP(FILE *, name, (const char *path, const char *mode, FILE *stream)) \
    {                                                                            \
        jm_io_forget(fd_of(stream));                                             \
        uint64_t start = jm_ticks();                                             \
        return opened(JM_IO_NEXT(name)(path, mode, stream), start);              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
BLOCKS(fread, read)
BLOCKS(fread_unlocked, read)
BLOCKS_CHECKED(__fread_chk)
BLOCKS_CHECKED(__fread_unlocked_chk)
BLOCKS(fwrite, write)
BLOCKS(fwrite_unlocked, write)
GET(fgetc)
GET(getc)
GET(_IO_getc)
PUT(fputc)
PUT(putc)
PUT(_IO_putc)
ON(stdin, int, getchar, read, (void), (), 1, result != EOF)
ON(stdout, int, putchar, write, (int c), (c), 1, result != EOF)
GET_LINE(fgets, (char *line, int size, FILE *stream), (line, size, stream))
GET_LINE(fgets_unlocked, (char *line, int size, FILE *stream), (line, size, stream))
GET_LINE(__fgets_chk, (char *line, size_t room, int size, FILE *stream), (line, room, size, stream))
GET_LINE(__fgets_unlocked_chk, (char *line, size_t room, int size, FILE *stream),
         (line, room, size, stream))
GET_UNTIL(getdelim)
GET_UNTIL(__getdelim)
ON(stream, ssize_t, getline, read, (char **line, size_t *size, FILE *stream), (line, size, stream),
   ANY_SIZE, POSITIVE(result))
PUT_TEXT(fputs)
PUT_TEXT(fputs_unlocked)
ON(stdout, int, puts, write, (const char *text), (text), strlen(text) + 1,
   result == EOF ? 0 : strlen(text) + 1)

PRINT(stream, vfprintf, (FILE *stream, const char *format, va_list rest), (stream, format, rest))
PRINT(stream, __vfprintf_chk, (FILE *stream, int level, const char *format, va_list rest),
      (stream, level, format, rest))
PRINT(stdout, vprintf, (const char *format, va_list rest), (format, rest))
PRINT(stdout, __vprintf_chk, (int level, const char *format, va_list rest), (level, format, rest))
VARIADIC(fprintf, (FILE *stream, const char *format, ...), vfprintf, (stream, format, rest))
VARIADIC(__fprintf_chk, (FILE *stream, int level, const char *format, ...), __vfprintf_chk,
         (stream, level, format, rest))
VARIADIC(printf, (const char *format, ...), vprintf, (format, rest))
VARIADIC(__printf_chk, (int level, const char *format, ...), __vprintf_chk, (level, format, rest))
SCAN_BOTH(fscanf, vfscanf)
SCAN_BOTH(__isoc99_fscanf, __isoc99_vfscanf)
#if __GLIBC_PREREQ(2, 38)
SCAN_BOTH(__isoc23_fscanf, __isoc23_vfscanf)
#endif

FLUSH(fflush)
FLUSH(fflush_unlocked)
SEEK(fseek)
SEEK(fseeko)
SEEK(fseeko64)
OPEN(fopen)
OPEN(fopen64)
REOPEN(freopen)
REOPEN(freopen64)

JM_IO_WRAP(int, fclose, (FILE *stream))
/* clang-format on */
{
    unsigned mount = jm_io_forget(fd_of(stream));
    if (mount == JM_IO_NO_FILE)
        return JM_IO_NEXT(fclose)(stream);
    size_t sent = unwritten(stream);
    uint64_t start = jm_ticks();
    int result = JM_IO_NEXT(fclose)(stream);
    jm_io_count(JM_IO_STREAM_CLOSE, mount, -1, start, 0, JM_IO_NO_DATA);
    /* The last write's time cannot be told from that of closing. */
    if (sent)
        jm_io_count(JM_IO_STREAM_FLUSH, mount, -1, jm_ticks(), sent, sent);
    return result;
}

JM_IO_WRAP(int, pclose, (FILE * stream))
{
    jm_io_forget(fd_of(stream));
    return JM_IO_NEXT(pclose)(stream);
}
