/* utf8.h - encode UTF-8, and decode text that may not be valid UTF-8, such as a path. */
#ifndef MT_FORMAT_UTF8_H
#define MT_FORMAT_UTF8_H

#include <stdint.h>

enum { MT_REPLACEMENT_CHARACTER = 0xfffd, MT_UTF8_BYTES = 4 };

/* Returns the code point at *text, and moves *text past it. A byte that does not start a valid sequence is
 * skipped, and gives MT_REPLACEMENT_CHARACTER. The text must end with a NUL. */
static inline uint32_t mt_utf8_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return MT_REPLACEMENT_CHARACTER;
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return MT_REPLACEMENT_CHARACTER;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return MT_REPLACEMENT_CHARACTER;
    *text += length - 1;
    return code;
}

/* Writes a code point as 1 to MT_UTF8_BYTES bytes, with no NUL, and returns the end of them. */
static inline char *mt_utf8_put(char *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[followers] | code >> 6 * followers);
    while (followers-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * followers & 0x3f));
    return out;
}

/* Returns the columns that a character fills on a terminal: 0 for a combining accent, 2 for East Asian
 * scripts and emoji, and else 1. wcwidth knows more, but only under a UTF-8 locale. */
static inline int mt_character_columns(uint32_t code)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f},  {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},
                                       {0xf900, 0xfaff},  {0xff01, 0xff60}, {0x1f300, 0x1faff},
                                       {0x20000, 0x3fffd}};
    for (unsigned i = 0; i < sizeof wide / sizeof *wide; i++)
        if (code >= wide[i][0] && code <= wide[i][1])
            return 2;
    return code < 0x300 || code > 0x36f;
}

static inline int64_t mt_utf8_columns(const char *text)
{
    int64_t columns = 0;
    while (*text)
        columns += mt_character_columns(mt_utf8_next(&text));
    return columns;
}

#endif
