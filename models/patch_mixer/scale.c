/* scale.c - tell whether a file's pixels are on the scale that the model is trained on.
 *
 * The values alone do not say: dark images use little of their scale. So each file gets the usual scale that
 * its values lie on, such as 0 to 1, 0 to 255 or -1 to 1. Two files disagree if the values of either, as the
 * model gets them, lie far outside the other's scale. */
#include "patch_mixer/mixer.h"

#include <stdio.h>

enum {
    FEW_SAMPLES = 4,
    DESCRIPTION_BYTES = 160
}; /* fewer samples than that may show little of their scale */

/* The share of a scale's width by which values may pass its ends, as noise and resampling make them do. */
static const double slack_below = 0.25, slack_above = 0.5;

typedef struct interval {
    double low, high;
} interval;

typedef enum verdict { AGREES, IS_DOUBTFUL, DISAGREES } verdict;

static double width_of(interval range)
{
    return range.high - range.low;
}

static bool is_float(const mt_pixel_scale *s)
{
    return strstr(s->type, "float") != NULL;
}

static bool is_centred(const mt_pixel_scale *s)
{
    return s->least < -0.125 * fmax(s->most, 1);
}

/* Centred on 0, and wider than -1 to 1. Such values have no fixed ends. */
static bool is_standardised(const mt_pixel_scale *s)
{
    return is_centred(s) && fmax(-s->least, s->most) > 1.001;
}

/* The stored values that most likely stand for black and white. */
static interval black_and_white(const mt_pixel_scale *s)
{
    static const double whites[] = {1, UINT8_MAX, UINT16_MAX};
    if (is_centred(s))
        return is_standardised(s) && s->most > s->least ? (interval){s->least, s->most} : (interval){-1, 1};
    for (int i = 0; i < MT_COUNT(whites); i++)
        if (s->most <= (is_float(s) ? 2 : 1) * whites[i])
            return (interval){0, fmax(whites[i], s->most)};
    return (interval){0, s->most};
}

static interval as_input(const mt_pixel_scale *s, interval stored)
{
    return (interval){s->offset + s->gain * stored.low, s->offset + s->gain * stored.high};
}

/* The inputs that more pixels on this scale could give. */
static interval reach_of(const mt_pixel_scale *s)
{
    double furthest = 2 * fmax(-s->least, s->most);
    return as_input(s, is_standardised(s) ? (interval){-furthest, furthest} : black_and_white(s));
}

static interval inputs_of(const mt_pixel_scale *s)
{
    return as_input(s, (interval){s->least, s->most});
}

static bool exceeds(interval values, interval scale)
{
    return values.low < scale.low - slack_below * width_of(scale) ||
           values.high > scale.high + slack_above * width_of(scale);
}

static bool is_blank(const mt_pixel_scale *s)
{
    return s->least == 0 && s->most == 0;
}

static verdict compare(const mt_pixel_scale *trained, const mt_pixel_scale *file, int64_t samples)
{
    bool is_wider = exceeds(inputs_of(file), reach_of(trained));
    if (is_blank(trained) || is_blank(file) || !(is_wider || exceeds(inputs_of(trained), reach_of(file))))
        return AGREES;
    /* Two files of uint8 or of uint16 that are scaled alike may just differ very much in brightness. */
    if ((strcmp(file->type, "uint8") == 0 || strcmp(file->type, "uint16") == 0) &&
        strcmp(file->type, trained->type) == 0 && file->gain == trained->gain &&
        file->offset == trained->offset)
        return IS_DOUBTFUL;
    /* A few pale images on a centred scale look like images on a narrower one. */
    bool may_be_pale = samples < FEW_SAMPLES && is_float(file) && !is_wider &&
                       width_of(inputs_of(trained)) < 16 * width_of(reach_of(file));
    return may_be_pale ? IS_DOUBTFUL : DISAGREES;
}

static double average(const mt_numbers *list)
{
    double sum = 0;
    for (int64_t i = 0; i < list->count; i++)
        sum += list->of[i];
    return sum / (double)list->count;
}

static mt_pixel_scale scale_of(const mt_patch_config *c, const mt_clip_file *file)
{
    static const char *const kinds[] = {[MT_KIND_FLOAT] = "float",
                                        [MT_KIND_BFLOAT] = "bfloat",
                                        [MT_KIND_INT] = "int",
                                        [MT_KIND_UINT] = "uint",
                                        [MT_KIND_BOOL] = "bool"};
    const mt_array *pixels = &file->arrays.of[MT_PIXELS];
    mt_pixel_scale s = {"bool", file->least, file->most};
    if (pixels->kind != MT_KIND_BOOL)
        snprintf(s.type, sizeof s.type, "%s%d", kinds[pixels->kind], 8 * pixels->item_bytes);
    s.gain = 1 / (file->form.full_scale * average(&c->pixel_std));
    s.offset = (0 - file->form.black) * s.gain - average(&c->pixel_mean) / average(&c->pixel_std);
    return s;
}

static const char *describe(const mt_pixel_scale *s, char text[DESCRIPTION_BYTES])
{
    interval inputs = inputs_of(s);
    snprintf(text, DESCRIPTION_BYTES, "%s from %.5g to %.5g, which the model gets as %.3g to %.3g", s->type,
             s->least, s->most, inputs.low, inputs.high);
    return text;
}

/* The values that were found, or the usual range that they nearly fill. */
static interval filled_range(const mt_pixel_scale *s)
{
    static const interval usual[] = {{0, 1},    {-1, 1},    {0, UINT8_MAX}, {0, 1023},
                                     {0, 4095}, {0, 16383}, {0, UINT16_MAX}};
    for (int i = 0; i < MT_COUNT(usual); i++)
        if (fmax(fabs(s->least - usual[i].low), fabs(s->most - usual[i].high)) <= width_of(usual[i]) / 8)
            return usual[i];
    return s->most > s->least && strcmp(s->type, "uint8") != 0 ? (interval){s->least, s->most}
                                                               : black_and_white(s);
}

/* The stored values that stood for black and white in training. */
static interval trained_range(const mt_pixel_scale *s)
{
    if (s->white > s->black)
        return (interval){s->black, s->white};
    return is_centred(s) || s->most > UINT8_MAX ? filled_range(s) : black_and_white(s);
}

/* The range of pixels that gives the `stored` black and white the inputs that they had in training. */
static interval matching_range(const mt_patch_config *c, const mt_pixel_scale *trained, interval stored)
{
    interval inputs = as_input(trained, trained_range(trained));
    double span = width_of(stored) / (width_of(inputs) * average(&c->pixel_std));
    double low = stored.low - span * (inputs.low * average(&c->pixel_std) + average(&c->pixel_mean));
    low = fabs(low) < 1e-6 * span ? 0 : low;
    return (interval){low, low + span};
}

/* Writes to *err how a file differs from the `trained` scale, which is that of `whose`. */
static mt_status explain(const mt_patch_config *c, const mt_clips *clips, const mt_clip_file *file,
                         const mt_pixel_scale *trained, const char *whose, mt_error *err)
{
    char texts[2][DESCRIPTION_BYTES];
    char remedy[DESCRIPTION_BYTES] = "Save the set's files alike";
    mt_pixel_scale scale = scale_of(c, file);
    const interval range = matching_range(c, trained, filled_range(&scale));
    const interval wider = matching_range(c, trained, black_and_white(&scale));
    char if_dark[DESCRIPTION_BYTES / 2] = "";
    if (!is_centred(&scale) && scale.most <= UINT8_MAX && width_of(wider) > 1.001 * width_of(range))
        snprintf(if_dark, sizeof if_dark, ", or %.6g,%.6g if the images are dim", wider.low, wider.high);
    /* One range serves a whole set, so it cannot mend a set whose own files disagree. */
    bool is_uniform = true;
    for (const mt_clip_file *f = clips->files; f < clips->files + clips->file_count; f++) {
        mt_pixel_scale other = scale_of(c, f);
        is_uniform &= other.gain == scale.gain && compare(&scale, &other, f->count) != DISAGREES;
    }
    if (is_uniform)
        snprintf(remedy, sizeof remedy, "Set --%s %.6g,%.6g to scale them alike%s", clips->range_key,
                 range.low, range.high, if_dark);
    return mt_fail(err, MT_BAD_INPUT,
                   "%s has pixels of %s; but %s has %s. %s; if they are on one scale already, set "
                   "--check_pixel_scale false",
                   file->arrays.origin[MT_PIXELS], describe(&scale, texts[0]), whose,
                   describe(trained, texts[1]), remedy);
}

/* Refuses the set's first file that disagrees, if `is_strict`. Else gives a notice of the first that may. */
static mt_status check_set(const mt_patch_config *c, const mt_clips *clips, const mt_pixel_scale *trained,
                           const char *whose, bool is_strict, const mt_logger *logger, mt_error *err)
{
    const mt_clip_file *suspect = NULL;
    for (int64_t i = 0; c->check_pixel_scale && *trained->type && clips && i < clips->file_count; i++) {
        const mt_clip_file *file = &clips->files[i];
        mt_pixel_scale scale = scale_of(c, file);
        verdict found = compare(trained, &scale, file->count);
        if (found == DISAGREES && is_strict)
            return explain(c, clips, file, trained, whose, err);
        suspect = !suspect && found != AGREES ? file : suspect;
    }
    if (suspect) {
        mt_error doubt;
        explain(c, clips, suspect, trained, whose, &doubt);
        mt_log(logger, "perhaps on another scale: %s", doubt.message);
    }
    return MT_OK;
}

/* Gives a notice of the set's first file whose floats look as if they were divided by 255 twice. */
static void note_faint(const mt_patch_config *c, const mt_clips *clips, const mt_logger *logger)
{
    const double faint = 1.001 / UINT8_MAX;
    for (int64_t i = 0; c->check_pixel_scale && clips && i < clips->file_count; i++) {
        const mt_pixel_scale s = scale_of(c, &clips->files[i]);
        if (is_float(&s) && s.most > 0 && fmax(-s.least, s.most) <= faint && s.most * s.gain < 0.1) {
            mt_log(logger,
                   "%s has pixels only from %.5g to %.5g: if they were divided by 255 twice, save them "
                   "again, or set --%s 0,%.6g",
                   clips->files[i].arrays.origin[MT_PIXELS], s.least, s.most, clips->range_key,
                   1.0 / UINT8_MAX);
            return;
        }
    }
}

static void set_range(mt_clip_file *file, const mt_pixel_scale *trained)
{
    file->form.black = (float)trained->black;
    file->form.full_scale = (float)(trained->white - trained->black);
}

/* In a set without a range of its own, files of the trained type take the trained range, if they all fit it.
 */
static void inherit_range(const mt_patch_config *c, const mt_clips *clips, const mt_pixel_scale *trained,
                          const mt_logger *logger)
{
    if (!clips || clips->has_range || trained->white <= trained->black)
        return;
    const interval room = {fmin(trained->black, trained->least), fmax(trained->white, trained->most)};
    bool agrees = false;
    for (int64_t i = 0; i < clips->file_count; i++) {
        mt_clip_file trial = clips->files[i];
        set_range(&trial, trained);
        const mt_pixel_scale s = scale_of(c, &trial);
        if (strcmp(s.type, trained->type) != 0)
            continue;
        if (exceeds((interval){s.least, s.most}, room))
            return;
        /* Floats in [0, 1] lie within 0 to 255, but are not on that scale. */
        agrees |= !is_float(&s) || s.most > 2 || compare(trained, &s, FEW_SAMPLES) != DISAGREES;
    }
    if (!agrees)
        return;
    for (int64_t i = 0; i < clips->file_count; i++) {
        const mt_pixel_scale s = scale_of(c, &clips->files[i]);
        if (strcmp(s.type, trained->type) == 0)
            set_range(&clips->files[i], trained);
    }
    mt_log(logger, "%s is not set, so pixels of %s take the training range, %.6g,%.6g", clips->range_key,
           trained->type, trained->black, trained->white);
}

/* Adds train_pixel_range to a scale that records no range. */
static mt_pixel_scale with_range(const mt_patch_config *c, mt_pixel_scale s)
{
    if (c->train_pixel_range.count > 0 && s.white <= s.black) {
        s.black = c->train_pixel_range.of[0];
        s.white = c->train_pixel_range.of[1];
    }
    return s;
}

/* The file that shows a set's scale best: the one with the most samples, and of those the widest. */
static const mt_clip_file *fullest_file(const mt_clips *clips)
{
    const mt_clip_file *best = clips->files;
    for (const mt_clip_file *f = best; f < clips->files + clips->file_count; f++)
        if (f->count > best->count ||
            (f->count == best->count && f->most - f->least > best->most - best->least))
            best = f;
    return best;
}

/* Weights from a release that kept no record, or from another program, give a scale that is not known. */
static mt_pixel_scale recorded_scale(const json_t *normalization)
{
    mt_pixel_scale s = {""};
    const char *type = NULL;
    if (json_unpack(json_object_get(normalization, "pixels"), "{s:s, s:F, s:F, s:F, s:F, s?F, s?F}", "type",
                    &type, "least", &s.least, "most", &s.most, "offset", &s.offset, "gain", &s.gain, "black",
                    &s.black, "white", &s.white) == 0 &&
        s.gain > 0 && s.least <= s.most)
        snprintf(s.type, sizeof s.type, "%s", type);
    return s;
}

json_t *mt_pixel_scale_record(const void *state)
{
    const mt_pixel_scale *s = &((const mt_patch_mixer *)state)->trained_scale;
    if (!*s->type)
        return json_object();
    json_t *record = json_pack("{s:{s:s, s:f, s:f, s:f, s:f}}", "pixels", "type", s->type, "least", s->least,
                               "most", s->most, "offset", s->offset, "gain", s->gain);
    if (s->white > s->black) {
        json_object_set_new(json_object_get(record, "pixels"), "black", json_real(s->black));
        json_object_set_new(json_object_get(record, "pixels"), "white", json_real(s->white));
    }
    return record;
}

static const char of_weights[] = "the data that the weights were trained on";

mt_status mt_follow_trained_scale(const mt_patch_mixer *m, const mt_clips *clips, const mt_logger *logger,
                                  mt_error *err)
{
    inherit_range(&m->config, clips, &m->trained_scale, logger);
    note_faint(&m->config, clips, logger);
    return check_set(&m->config, clips, &m->trained_scale, of_weights, true, logger, err);
}

mt_status mt_check_pixel_scales(mt_patch_mixer *m, const mt_declaration *from, mt_error *err)
{
    const mt_patch_config *c = &m->config;
    const mt_clips *train = (const mt_clips *)from->train_set->common.collection;
    const mt_clips *valid = (const mt_clips *)from->valid_set->common.collection;
    const mt_pixel_scale recorded = recorded_scale(from->resumed ? from->resumed : from->normalization);
    if (!train) {
        m->trained_scale = from->train_set->count == 0 || from->resumed ? recorded : (mt_pixel_scale){""};
        return mt_follow_trained_scale(m, valid, from->logger, err);
    }
    /* Fine-tuning may move to another scale on purpose. A run that is resumed keeps the record that it has,
     * and goes on as it began if it has none. */
    const mt_clip_file *fullest = fullest_file(train);
    const mt_pixel_scale scale = with_range(c, scale_of(c, fullest));
    inherit_range(c, valid, &scale, from->logger);
    note_faint(c, train, from->logger);
    note_faint(c, valid, from->logger);
    const bool is_strict = !from->resumed || *recorded.type;
    m->trained_scale = from->resumed ? recorded : scale;
    if (!from->resumed)
        MT_TRY(check_set(c, train, &recorded, of_weights, false, from->logger, err));
    MT_TRY(check_set(c, train, &scale, fullest->arrays.origin[MT_PIXELS], is_strict, from->logger, err));
    return check_set(c, valid, &scale, fullest->arrays.origin[MT_PIXELS], is_strict, from->logger, err);
}
