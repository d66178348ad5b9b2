/* logger.h - messages for the user that are not errors, such as progress and warnings.
 *
 * The library never prints. It hands each line to a callback that the program supplies. */
#ifndef MT_BASE_LOGGER_H
#define MT_BASE_LOGGER_H

#include "base/error.h"

/* A zeroed logger discards every line. */
typedef struct mt_logger {
    /* Receives one line, without a newline. `text` is valid only during the call. May be NULL. */
    void (*write_line)(void *listener, const char *text);
    void *listener; /* passed to write_line as its first argument */
} mt_logger;

/* Formats one line and passes it to the logger. A line that is too long is cut. Does not allocate. */
void mt_log(const mt_logger *logger, const char *format, ...) MT_PRINTF(2, 3);

#endif
