/* logger.h - remarks for the user. The library never prints, so they go to a listener. */
#ifndef MT_BASE_LOGGER_H
#define MT_BASE_LOGGER_H

#include "base/error.h"

typedef struct mt_logger {
    void (*write_line)(void *listener, const char *text); /* may be NULL */
    void *listener;
} mt_logger;

void mt_log(const mt_logger *logger, const char *format, ...) MT_PRINTF(2, 3);

#endif
