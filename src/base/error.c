#include "base/error.h"

#include "base/c_locale.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void mt_error_set(mt_error *err, mt_status status, const char *format, ...)
{
    MT_IN_C_LOCALE;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
}

mt_status mt_error_prefix(mt_error *err, const char *format, ...)
{
    MT_IN_C_LOCALE;
    char context[sizeof err->message / 2];
    char cause[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    memcpy(cause, err->message, sizeof cause);
    mt_error_set(err, err->status, "%s: %s", context, cause);
    return err->status;
}
