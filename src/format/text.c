#include "format/text.h"

#include "format/bytes.h"
#include "format/describe.h"
#include "format/file.h"
#include "format/utf8.h"

#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const char *bytes, const char *prefix)
{
    return strncmp(bytes, prefix, strlen(prefix)) == 0;
}

static mt_status read_text(mt_heap *heap, int fd, const char *path, const char *kind, int64_t most_gib,
                           int64_t size, mt_text *out, mt_error *err)
{
    char head[MT_HEAD_BYTES];
    size_t head_size = size < MT_HEAD_BYTES ? (size_t)size : MT_HEAD_BYTES;
    MT_TRY(mt_file_read_at(fd, path, head, head_size, 0, err));
    const char *other = mt_describe_head(head, head_size);
    if (other)
        return mt_fail(err, MT_BAD_INPUT, "%s: is not %s: it is %s", path, kind, other);
    if (size >= (most_gib << 30) - 1)
        return mt_fail(err, MT_BAD_INPUT, "%s: has %" PRId64 " bytes, and %s must be under %" PRId64 " GiB",
                       path, size, kind, most_gib);
    out->size = out->held_bytes = (size_t)size;
    MT_NEW(heap, out->bytes, size + 1, err);
    return mt_file_read_at(fd, path, out->bytes, out->size, 0, err);
}

/* Two bytes of UTF-16 never take more than three of UTF-8, so iconv stops only at a lone surrogate. That is
 * written out as invalid UTF-8, which the parser then reports with its line and column. */
static mt_status convert_utf16(mt_heap *heap, const char *path, bool big_endian, mt_text *t, mt_error *err)
{
    if (t->size % 2 != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: starts as UTF-16 but has an odd size; save it as UTF-8", path);
    char *in = t->bytes;
    size_t left = t->size;
    size_t room = t->size / 2 * 3;
    MT_NEW(heap, t->bytes, room + 1, err);
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return mt_fail(err, MT_BAD_INPUT, "%s: is UTF-16, which iconv cannot convert here; save it as UTF-8",
                       path);
    char *out = t->bytes;
    for (; iconv(converter, &in, &left, &out, &room) == (size_t)-1; in += 2, left -= 2, room -= 3)
        out = mt_utf8_put(out, (uint32_t)(big_endian ? mt_big_endian : mt_little_endian)((uint8_t *)in, 2));
    iconv_close(converter);
    t->size = (size_t)(out - t->bytes);
    t->held_bytes += t->size;
    return MT_OK;
}

/* UTF-16 is recognised by its byte-order mark, or else by a zero byte in its first character. */
static mt_status convert_to_utf8(mt_heap *heap, const char *path, mt_text *t, mt_error *err)
{
    const char *b = t->bytes;
    bool little_endian = t->size >= 2 && (starts_with(b, "\xff\xfe") || (b[0] && !b[1]));
    bool big_endian = t->size >= 2 && (starts_with(b, "\xfe\xff") || (!b[0] && b[1]));
    if (little_endian || big_endian)
        MT_TRY(convert_utf16(heap, path, big_endian, t, err));
    if (starts_with(t->bytes, "\xef\xbb\xbf")) {
        t->bytes += 3;
        t->size -= 3;
    }
    return MT_OK;
}

mt_status mt_text_load(mt_heap *heap, const char *path, const char *kind, int64_t most_gib, mt_text *out,
                       mt_error *err)
{
    int fd = -1;
    int64_t size = 0;
    MT_TRY(mt_file_open(path, &fd, &size, err));
    mt_status status = read_text(heap, fd, path, kind, most_gib, size, out, err);
    close(fd);
    return status == MT_OK ? convert_to_utf8(heap, path, out, err) : status;
}
