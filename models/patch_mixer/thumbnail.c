/* thumbnail.c - draw a sample: an image, or four frames of a clip in two rows. */
#include "format/svg_page.h"
#include "patch_mixer/view.h"

enum { MOST_SIDE = 224, RGB = 3, FRAMES_IN_ROW = 2, FRAMES_SHOWN = 4 };

/* The mean of a channel's stored values over a square of `step` pixels, as far as the frame reaches. */
static float mean_of_square(const mt_clip *clip, int64_t frame, int64_t top, int64_t left, int64_t channel,
                            int64_t step)
{
    const int64_t *stride = clip->stride;
    const int64_t start = clip->first + frame * stride[MT_TIME] + channel * stride[MT_CHANNEL];
    const int64_t bottom = mt_min(top + step, clip->size[MT_HEIGHT]);
    const int64_t end = mt_min(left + step, clip->size[MT_WIDTH]);
    double sum = 0;
    for (int64_t y = top; y < bottom; y++)
        for (int64_t x = left; x < end; x++)
            sum += mt_array_stored_value(clip->pixels, start + y * stride[MT_HEIGHT] + x * stride[MT_WIDTH]);
    return (float)(sum / (double)((bottom - top) * (end - left)));
}

/* Values beyond [0, 1], such as standardised ones, widen the range that is shown. With fewer than three
 * channels the first is shown as grey, and with more the first three are the colours. */
static mt_status draw_frame(const mt_clip *clip, int64_t frame, mt_heap *heap, mt_svg *svg, double x,
                            double y, double side, mt_error *err)
{
    const int64_t step = mt_ceil_div(mt_max(clip->size[MT_HEIGHT], clip->size[MT_WIDTH]), MOST_SIDE);
    const int64_t height = mt_ceil_div(clip->size[MT_HEIGHT], step);
    const int64_t width = mt_ceil_div(clip->size[MT_WIDTH], step);
    const int64_t count = height * width * RGB;
    float least = 0, most = 1;
    float *values;
    uint8_t *rgb;
    MT_NEW(heap, values, count, err);
    MT_NEW(heap, rgb, count, err);
    for (int64_t i = 0; i < count; i++) {
        const float stored = mean_of_square(clip, frame, i / RGB / width * step, i / RGB % width * step,
                                            clip->size[MT_CHANNEL] < RGB ? 0 : i % RGB, step);
        const float value = (stored - clip->black) / clip->full_scale;
        values[i] = isfinite(value) ? value : 0;
        least = fminf(least, values[i]);
        most = fmaxf(most, values[i]);
    }
    for (int64_t i = 0; i < count; i++)
        rgb[i] = (uint8_t)lround(UINT8_MAX * ((double)values[i] - least) / ((double)most - least));
    return mt_svg_image(svg, x, y, side, rgb, (int)width, (int)height, err);
}

mt_status mt_clip_view_draw(const mt_clip_view *v, mt_svg *svg, double x, double y, double side,
                            mt_error *err)
{
    const int64_t frames = v->clip.size[MT_TIME];
    const int64_t shown = mt_min(frames, FRAMES_SHOWN);
    const double step = shown > 1 ? side / FRAMES_IN_ROW + 1 : 0;
    mt_heap heap = {0};
    mt_status status = MT_OK;
    for (int64_t i = 0; i < shown && status == MT_OK; i++) {
        const int64_t row = i / FRAMES_IN_ROW;
        status = draw_frame(&v->clip, i * (frames - 1) / mt_max(shown - 1, 1), &heap, svg,
                            x + step * (double)(i % FRAMES_IN_ROW), y + step * (double)row, side - step, err);
    }
    mt_heap_free(&heap);
    return status;
}
