/* error.h - describe a failure and pass it up to the caller.
 *
 * A function that can fail returns an mt_status, and on failure leaves a message in the caller's mt_error.
 * The message names the thing, the numbers and the remedy. Nothing here allocates or prints. */
#ifndef MT_BASE_ERROR_H
#define MT_BASE_ERROR_H

#include "mixtrain.h"

/* Has the compiler check a function's printf-style arguments. Positions count from 1. */
#define MT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* The number of items in an array. Not for a pointer. */
#define MT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* If `call` fails, returns its status from the calling function. The mt_error keeps the message. */
#define MT_TRY(call)               \
    do {                           \
        mt_status tried_ = (call); \
        if (tried_ != MT_OK)       \
            return tried_;         \
    } while (0)

/* Stores the status and a formatted message in *err. A message that is too long is cut. */
void mt_error_set(mt_error *err, mt_status status, const char *format, ...) MT_PRINTF(3, 4);

/* Fills *err and yields `status`, for `return mt_fail(...)`. It is a macro so that static analysers see which
 * status comes back. */
#define mt_fail(err, status, ...) (mt_error_set(err, status, __VA_ARGS__), (status))

/* Puts the formatted text and ": " before the message in *err, and returns the status stored there. */
mt_status mt_error_prefix(mt_error *err, const char *format, ...) MT_PRINTF(2, 3);

#endif
