/* json.h - JSON files as people save them, through Jansson. Allocates: for start-up only. */
#ifndef MT_FORMAT_JSON_H
#define MT_FORMAT_JSON_H

#include "base/error.h"

#include <jansson.h>

/* Accepts a byte-order mark, UTF-16, CRLF, and what Python writes and Jansson refuses: NaN and
 * Infinity (as null) and integers beyond 64 bits (as reals). A syntax error, a repeated key or a
 * \u0000 gives MT_BAD_INPUT with the file, line and column. Limits: under 2 GiB, 2048 levels.
 * The caller releases *out with json_decref. */
mt_status mt_json_load(const char *path, json_t **out, mt_error *err);
mt_status mt_json_save(const char *path, const json_t *value, mt_error *err);

/* Jansson takes no \u0000 in a key. In these two, that escape is this character, which no text has. */
enum { MT_JSON_NUL = 0xffff };
mt_status mt_json_load_with_nul(const char *path, json_t **out, mt_error *err);
mt_status mt_json_save_with_nul(const char *path, const json_t *value, mt_error *err);

/* For messages: "a list", "a number", "text", ... */
const char *mt_json_kind(const json_t *value);

#endif
