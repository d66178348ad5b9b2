/* json.h - load and save JSON files through Jansson, accepting what editors and Python write.
 *
 * Allocates: for start-up only. */
#ifndef MT_FORMAT_JSON_H
#define MT_FORMAT_JSON_H

#include "base/error.h"

#include <jansson.h>

/* Parses a file into *out, which the caller releases with json_decref. Accepts a byte-order mark, UTF-16 and
 * CRLF. Also accepts what Python writes and Jansson refuses: NaN and Infinity become null, and integers
 * beyond 64 bits become reals. A syntax error, a repeated key or a \u0000 gives MT_BAD_INPUT with the file,
 * line and column. The file must be under 2 GiB, and nested at most 2048 deep. */
mt_status mt_json_load(const char *path, json_t **out, mt_error *err);
/* Replaces the file atomically. The JSON is indented, and its reals have the fewest digits, from 15 to 17,
 * that read back exactly. */
mt_status mt_json_save(const char *path, const json_t *value, mt_error *err);

/* Jansson refuses \u0000 in a key, but a tokenizer's vocabulary may have it. The two functions below load and
 * save like those above, except that \u0000 in the file is MT_JSON_NUL in memory. That code point is a
 * Unicode noncharacter, so real text does not have it. */
enum { MT_JSON_NUL = 0xffff };
mt_status mt_json_load_with_nul(const char *path, json_t **out, mt_error *err);
mt_status mt_json_save_with_nul(const char *path, const json_t *value, mt_error *err);

/* Names a value's type for a message: "a list", "a number", "text" and so on, or "nothing" for NULL. */
const char *mt_json_kind(const json_t *value);

#endif
