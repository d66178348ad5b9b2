/* voice.h - remarks for the user. The library never prints, so they go to a listener. */
#ifndef MT_BASE_VOICE_H
#define MT_BASE_VOICE_H

#include "base/error.h"

typedef struct mt_voice {
    void (*say)(void *listener, const char *text); /* may be NULL */
    void *listener;
} mt_voice;

void mt_say(const mt_voice *voice, const char *format, ...) MT_PRINTF(2, 3);

#endif
