/* error.h - describe a failure and pass it up. Nothing here allocates. */
#ifndef MT_BASE_ERROR_H
#define MT_BASE_ERROR_H

#include "mixtrain.h"

#define MT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Return from the caller if `call` fails; its mt_error keeps the message. */
#define MT_TRY(call)               \
    do {                           \
        mt_status tried_ = (call); \
        if (tried_ != MT_OK)       \
            return tried_;         \
    } while (0)

void mt_error_set(mt_error *err, mt_status status, const char *format, ...) MT_PRINTF(3, 4);

/* Fill *err and yield `status`. A macro, so that analysers see which status comes back. */
#define mt_fail(err, status, ...) (mt_error_set(err, status, __VA_ARGS__), (status))

/* Put "context: " before the message, and return the error's status. */
mt_status mt_error_prefix(mt_error *err, const char *format, ...) MT_PRINTF(2, 3);

#endif
