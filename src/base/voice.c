#include "base/voice.h"

#include <stdarg.h>
#include <stdio.h>

void mt_say(const mt_voice *voice, const char *format, ...)
{
    char text[sizeof(mt_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (voice->say)
        voice->say(voice->listener, text);
}
