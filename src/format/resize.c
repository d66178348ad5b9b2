#include "format/resize.h"

#include "base/numeric.h"

#include <math.h>

static mt_status make_filter(mt_filter *f, int64_t inputs, int64_t outputs, mt_heap *heap, mt_error *err)
{
    const double step = (double)inputs / (double)outputs;
    const double radius = fmax(step, 1);
    *f = (mt_filter){outputs, 2 * (int64_t)ceil(radius) + 1};
    MT_NEW(heap, f->firsts, outputs, err);
    MT_NEW(heap, f->counts, outputs, err);
    MT_NEW(heap, f->weights, outputs * f->most_count, err);
    for (int64_t i = 0; i < outputs; i++) {
        const double centre = ((double)i + 0.5) * step - 0.5;
        float *weights = f->weights + i * f->most_count;
        float total = 0;
        f->firsts[i] = mt_max((int64_t)floor(centre - radius) + 1, 0);
        f->counts[i] = mt_min((int64_t)ceil(centre + radius), inputs) - f->firsts[i];
        for (int64_t k = 0; k < f->counts[i]; k++)
            total += weights[k] = (float)(1 - fabs((double)(f->firsts[i] + k) - centre) / radius);
        for (int64_t k = 0; k < f->counts[i]; k++)
            weights[k] /= total;
    }
    return MT_OK;
}

mt_status mt_resizer_start(mt_resizer *r, mt_image_form source, int orientation, mt_error *err)
{
    const mt_image_form *to = &r->wanted;
    const bool is_transposed = mt_is_transposed(orientation);
    r->source = source;
    r->orientation = orientation;
    MT_TRY(make_filter(&r->down, source.height, is_transposed ? to->width : to->height, &r->heap, err));
    MT_TRY(make_filter(&r->across, source.width, is_transposed ? to->height : to->width, &r->heap, err));
    MT_NEW(&r->heap, r->source_row, source.width * to->channels, err);
    MT_NEW(&r->heap, r->narrowed_row, r->across.outputs * to->channels, err);
    MT_NEW(&r->heap, r->sums, to->height * to->width * to->channels, err);
    return MT_OK;
}

int64_t mt_resizer_bytes(const mt_image_form *wanted, int64_t longest_side)
{
    const int64_t per_line = 64; /* for the filters' tables and the two rows */
    return wanted->height * wanted->width * wanted->channels * (int64_t)sizeof(float) +
           per_line * (longest_side + wanted->height + wanted->width);
}

static float white_of(const mt_image_form *form)
{
    return form->value_bytes == 2 ? UINT16_MAX : UINT8_MAX;
}

/* Fills source_row with the wanted channels, on the source's scale. */
static void convert_row(const mt_resizer *r, const uint8_t *row)
{
    const mt_image_form *from = &r->source;
    const int colours = from->channels < 3 ? 1 : 3;
    const float white = white_of(from);
    float *out = r->source_row;
    if (from->channels == r->wanted.channels && from->value_bytes == 1) {
        for (int64_t i = 0; i < from->width * from->channels; i++)
            out[i] = row[i];
        return;
    }
    for (int64_t x = 0; x < from->width; x++) {
        float v[4] = {0};
        for (int c = 0; c < from->channels; c++, row += from->value_bytes)
            v[c] = (float)(from->value_bytes == 2 ? row[0] << 8 | row[1] : row[0]);
        for (int c = 0; from->channels > colours && c < colours; c++)
            v[c] = white + (v[c] - white) * (v[colours] / white);
        if (colours > r->wanted.channels) /* the luma of ITU-R BT.601 */
            v[0] = 0.299F * v[0] + 0.587F * v[1] + 0.114F * v[2];
        for (int c = 0; c < r->wanted.channels; c++)
            *out++ = v[colours == 1 ? 0 : c];
    }
}

static void narrow_row(const mt_resizer *r)
{
    const mt_filter *f = &r->across;
    const int channels = r->wanted.channels;
    for (int64_t x = 0; x < f->outputs; x++) {
        const float *in = r->source_row + f->firsts[x] * channels;
        for (int c = 0; c < channels; c++) {
            float sum = 0;
            for (int64_t k = 0; k < f->counts[x]; k++)
                sum += f->weights[x * f->most_count + k] * in[k * channels + c];
            r->narrowed_row[x * channels + c] = sum;
        }
    }
}

void mt_resizer_add_row(mt_resizer *r, const uint8_t *row)
{
    const mt_filter *f = &r->down;
    const int64_t values = r->across.outputs * r->wanted.channels;
    const bool keeps_width = r->across.outputs == r->source.width;
    const float *in = keeps_width ? r->source_row : r->narrowed_row;
    convert_row(r, row);
    if (!keeps_width)
        narrow_row(r);
    for (int64_t y = r->first_open_row; y < f->outputs && f->firsts[y] <= r->row; y++) {
        const int64_t k = r->row - f->firsts[y];
        const float weight = f->weights[y * f->most_count + k];
        float *sums = r->sums + y * values;
        for (int64_t i = 0; i < values; i++)
            sums[i] += weight * in[i];
        r->first_open_row = k + 1 == f->counts[y] ? y + 1 : r->first_open_row;
    }
    r->row++;
}

void mt_resizer_finish(const mt_resizer *r, void *out)
{
    /* By orientation: whether the stored rows, and the stored columns, are taken last first. */
    static const bool flips_rows[9] = {[3] = true, [4] = true, [6] = true, [7] = true};
    static const bool flips_columns[9] = {[2] = true, [3] = true, [7] = true, [8] = true};
    const mt_image_form *to = &r->wanted;
    const float white = white_of(to), gain = white / white_of(&r->source);
    int64_t at = 0;
    for (int64_t y = 0; y < to->height; y++) {
        for (int64_t x = 0; x < to->width; x++) {
            int64_t row = mt_is_transposed(r->orientation) ? x : y;
            int64_t column = mt_is_transposed(r->orientation) ? y : x;
            row = flips_rows[r->orientation] ? r->down.outputs - 1 - row : row;
            column = flips_columns[r->orientation] ? r->across.outputs - 1 - column : column;
            const float *sums = r->sums + (row * r->across.outputs + column) * to->channels;
            for (int c = 0; c < to->channels; c++, at++) {
                const float value = sums[c] * gain < white ? sums[c] * gain + 0.5F : white;
                if (to->value_bytes == 2)
                    ((uint16_t *)out)[at] = (uint16_t)value;
                else
                    ((uint8_t *)out)[at] = (uint8_t)value;
            }
        }
    }
}
