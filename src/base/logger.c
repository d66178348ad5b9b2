#include "base/logger.h"

#include <stdarg.h>
#include <stdio.h>

void mt_log(const mt_logger *logger, const char *format, ...)
{
    char text[sizeof(mt_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (logger->write_line)
        logger->write_line(logger->listener, text);
}
