#include "format/image.h"

#include "base/numeric.h"
#include "format/describe.h"

#include <string.h>

static bool has_at(mt_bytes file, size_t offset, const char *bytes)
{
    return file.size >= offset + strlen(bytes) &&
           memcmp((const char *)file.data + offset, bytes, strlen(bytes)) == 0;
}

static mt_image_reader *reader_for(mt_bytes file)
{
    if (has_at(file, 0, "\x89PNG"))
        return mt_read_png;
    return has_at(file, 0, "\xff\xd8\xff") ? mt_read_jpeg : NULL;
}

bool mt_is_image(mt_bytes head)
{
    return reader_for(head) != NULL;
}

static mt_status refuse_other_format(mt_bytes file, mt_error *err)
{
    static const struct {
        size_t offset;
        const char *bytes, *format;
    } others[] = {{0, "GIF8", "GIF"},     {8, "WEBP", "WebP"}, {4, "ftypavi", "AVIF"}, {4, "ftyphei", "HEIC"},
                  {4, "ftypmif", "HEIF"}, {0, "BM", "BMP"},    {0, "II*", "TIFF"}};
    for (int i = 0; i < MT_COUNT(others); i++)
        if (has_at(file, others[i].offset, others[i].bytes))
            return mt_fail(err, MT_BAD_INPUT, "is in the format %s: convert it to PNG or JPEG",
                           others[i].format);
    const char *other = mt_describe_head(file.data, (size_t)mt_min((int64_t)file.size, MT_HEAD_BYTES));
    return mt_fail(err, MT_BAD_INPUT, "is no PNG or JPEG file: %s%s",
                   other ? "it is " : "convert or remove it", other ? other : "");
}

mt_status mt_image_fail(const char *format, const char *cause, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT, "is a damaged %s file (%s): copy or save it again", format, cause);
}

mt_status mt_image_lacks_library(const char *format, const char *library, const char *package, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT,
                   "is a %s file, but this mixtrain was built without %s. Install that (on Debian or Ubuntu: "
                   "apt-get install %s), then configure and build again",
                   format, library, package);
}

mt_status mt_image_accept(mt_image_info *info, mt_error *err)
{
    const int64_t height = info->form.height, width = info->form.width;
    if (mt_max(height, width) > MT_MOST_IMAGE_SIDE || height * width > MT_MOST_IMAGE_PIXELS)
        return mt_fail(
            err, MT_BAD_INPUT,
            "is too large: it has %lld rows of %lld pixels, and the limits are %d pixels in all and "
            "%d on a side: scale it down",
            (long long)height, (long long)width, MT_MOST_IMAGE_PIXELS, MT_MOST_IMAGE_SIDE);
    if (mt_is_transposed(info->orientation)) {
        info->form.height = width;
        info->form.width = height;
    }
    return MT_OK;
}

mt_status mt_image_describe(mt_bytes file, mt_image_info *info, mt_error *err)
{
    *info = (mt_image_info){{0}};
    return mt_is_image(file) ? reader_for(file)(file, info, NULL, err) : refuse_other_format(file, err);
}

mt_status mt_image_decode(mt_bytes file, const mt_image_form *wanted, void *out, mt_error *err)
{
    mt_image_info info = {{0}};
    mt_resizer resizer = {*wanted};
    const mt_status status =
        mt_is_image(file) ? reader_for(file)(file, &info, &resizer, err) : refuse_other_format(file, err);
    if (status == MT_OK)
        mt_resizer_finish(&resizer, out);
    mt_heap_free(&resizer.heap);
    return status;
}
