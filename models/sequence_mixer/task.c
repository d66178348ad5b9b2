/* task.c - tell the task from y, and size the model to its data. What the settings leave open is taken from
 * the first file, and the other files must then agree with it. */
#include "model/classes.h"
#include "sequence_mixer/arrays.h"

enum { MOST_GUESSED_CLASSES = 1000 }; /* greater whole numbers are more likely counts than classes */

/* The keys that may be left to the data. */
static const char *const fitted_keys[] = {"task",        "loss",       "num_tokens",  "in_channels",
                                          "num_classes", "out_tokens", "out_channels"};

typedef struct fitting {
    mt_sequence_config *c;
    mt_sequence_config given;
    const mt_settings *settings; /* NULL once the model has been sized */
    int64_t classes;             /* that the files so far need */
    /* In fine-tuning, the settings as the starting weights completed them, until the task is chosen. */
    const mt_sequence_config *former;
} fitting;

const char *mt_loss_of(const mt_sequence_config *c)
{
    if (!mt_is_choice(c->loss, "auto"))
        return c->loss;
    return mt_is_choice(c->task, "classes")  ? "cross_entropy"
           : mt_is_choice(c->task, "labels") ? "binary_cross_entropy"
                                             : "mse";
}

const char *mt_pooling_of(const mt_sequence_config *c)
{
    if (!mt_is_choice(c->pooling, "auto"))
        return c->pooling;
    return !mt_is_choice(c->task, "sequence") ? "mean" : c->out_tokens == c->num_tokens ? "none" : "flatten";
}

static bool is_binary(const mt_target_survey *s)
{
    return !s->has_fractions && s->least >= 0 && s->most <= 1;
}

static bool is_one_hot(const mt_sequence_file *file)
{
    return file->y.array.dims.rank == 2 && file->y.rows > 1 && is_binary(&file->survey) &&
           !file->survey.has_other_sums;
}

/* Returns the task that a file's y shows, or NULL if it could be classes as well as numbers. */
static const char *guess_task(const mt_sequence_file *file, const char *loss)
{
    const mt_target_survey *s = &file->survey;
    const mt_sequences *y = &file->y;
    const bool is_single = y->rows * y->cols == 1;
    const bool is_float = y->array.kind == MT_KIND_FLOAT || y->array.kind == MT_KIND_BFLOAT;
    if (y->array.dims.rank == 3)
        return "sequence";
    if (mt_is_choice(loss, "cross_entropy"))
        return is_single || is_one_hot(file) ? "classes" : "sequence";
    if (mt_is_choice(loss, "binary_cross_entropy"))
        return "labels";
    if (mt_is_choice(loss, "auto") && !s->has_fractions) {
        if (is_binary(s))
            return is_single || is_one_hot(file) ? "classes" : "labels";
        const bool is_small = s->least >= -1 && s->most < MOST_GUESSED_CLASSES;
        if (is_single && !is_float && is_small && s->least >= 0)
            return "classes";
        if (!is_float || is_small)
            return NULL;
    }
    return !is_single && y->rows == file->x.rows ? "sequence" : "numbers";
}

/* The starting weights' task and loss stand if y could be for them. */
static bool keeps_former_task(const fitting *f, const mt_sequence_file *file, const char *guess)
{
    if (!f->former || !mt_is_choice(f->c->loss, "auto") || mt_is_choice(f->former->task, "auto"))
        return false;
    const bool suits_loss =
        mt_predicts_numbers(f->former) ||
        (mt_predicts_classes(f->former) ? !file->survey.has_fractions : file->survey.most <= 1);
    return suits_loss && (!guess || mt_is_choice(f->former->task, guess));
}

static mt_status choose_task(const fitting *f, const mt_sequence_file *file, const mt_logger *logger,
                             mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    mt_sequence_config *c = f->c;
    const char *task = mt_is_choice(c->task, "auto") ? guess_task(file, c->loss) : c->task;
    mt_dims_text(&file->y.array.dims, shape);
    if (keeps_former_task(f, file, task)) {
        c->task = f->former->task;
        c->loss = f->former->loss;
        return MT_OK;
    }
    if (!task)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has shape %s and whole numbers from %.15g to %.15g, which may be classes or amounts: "
            "set loss to cross_entropy for classes that count from 0, or to mse for amounts",
            file->y.origin, shape, file->survey.least, file->survey.most);
    if (!mt_is_choice(c->task, "auto"))
        return MT_OK;
    c->task = task;
    if (mt_is_choice(task, "sequence") && mt_is_choice(c->loss, "auto") && is_binary(&file->survey))
        c->loss = "binary_cross_entropy";
    mt_log(logger,
           "%s has shape %s and values from %.6g to %.6g, so task is %s and loss is %s; set them if not",
           file->y.origin, shape, file->survey.least, file->survey.most, task, mt_loss_of(c));
    return MT_OK;
}

static const char *origin_of(const fitting *f, const char *key, bool is_given)
{
    return !f->settings ? "the model's"
           : is_given   ? mt_settings_origin(f->settings, key)
                        : "from the first file";
}

/* Sets a size that is still 0, or checks that the array agrees with it. */
static mt_status agree(const fitting *f, const mt_sequences *s, const char *key, int64_t given,
                       int64_t *setting, int64_t size, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    mt_dims_text(&s->array.dims, shape);
    if (size > MT_MOST_SEQUENCE_SIZE)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has shape %s, which needs %s %lld; expected at most %d: cut it into smaller samples",
            s->origin, shape, key, (long long)size, MT_MOST_SEQUENCE_SIZE);
    *setting = *setting ? *setting : size;
    if (*setting == size)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s has shape %s, which needs %s %lld, but that is %lld (%s): give samples of one size%s",
                   s->origin, shape, key, (long long)size, (long long)*setting, origin_of(f, key, given != 0),
                   s->array.dims.rank == 3 ? ", or set sequence_axes if its axes are misread" : "");
}

#define AGREE(s, key, size) agree(f, s, #key, f->given.key, &f->c->key, size, err)

static mt_status fit_classes(fitting *f, const mt_sequence_file *file, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    const mt_sequences *y = &file->y;
    const mt_target_survey *s = &file->survey;
    const bool is_sequence = mt_is_choice(f->c->task, "sequence");
    const bool has_columns = !is_sequence && is_one_hot(file);
    if (!has_columns && (y->cols > 1 || (!is_sequence && y->rows > 1)))
        return mt_fail(
            err, MT_BAD_INPUT, "%s has shape %s; expected %s. For other targets, set task and loss",
            y->origin, mt_dims_text(&y->array.dims, shape),
            is_sequence ? "[n, steps], with a class for each step"
                        : "[n] with each sample's class, or [n, classes] with a single 1 in each row");
    if (s->has_fractions || s->least < 0 || s->most >= MT_MOST_SEQUENCE_SIZE)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has %s from %.15g to %.15g; expected classes that count from 0, to at most %d, or NaN "
            "for none: number them so, or for amounts set task to numbers",
            y->origin, s->has_fractions ? "fractions, and values" : "values", s->least, s->most,
            MT_MOST_SEQUENCE_SIZE - 1);
    const int64_t classes = has_columns ? y->rows : (int64_t)s->most + 1;
    if (f->given.num_classes > 0 && classes > f->given.num_classes)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has the class %lld, but num_classes is %lld (%s): count classes from 0, or raise it",
            y->origin, (long long)classes - 1, (long long)f->given.num_classes,
            origin_of(f, "num_classes", true));
    f->classes = mt_max(f->classes, classes);
    return MT_OK;
}

static mt_status fit_file(fitting *f, const mt_sequence_file *file, mt_error *err)
{
    const mt_sequence_config *c = f->c;
    const mt_sequences *y = &file->y;
    const bool is_sequence = mt_is_choice(c->task, "sequence");
    MT_TRY(AGREE(&file->x, num_tokens, file->x.rows));
    MT_TRY(AGREE(&file->x, in_channels, file->x.cols));
    if (!y->origin)
        return MT_OK;
    if (is_sequence)
        MT_TRY(AGREE(y, out_tokens, y->rows));
    if (mt_predicts_classes(c))
        return fit_classes(f, file, err);
    if (!mt_predicts_numbers(c) && (file->survey.least < 0 || file->survey.most > 1))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has values from %.15g to %.15g, but binary_cross_entropy needs them from 0 to 1, or "
            "NaN for none: set task and loss to what it holds",
            y->origin, file->survey.least, file->survey.most);
    return AGREE(y, out_channels, is_sequence ? y->cols : y->rows * y->cols);
}

mt_status mt_check_sequences_fit(const mt_sequence_config *c, const mt_sequence_file *file, mt_error *err)
{
    mt_sequence_config copy = *c;
    return fit_file(&(fitting){&copy, *c}, file, err);
}

static void join_surveys(mt_target_survey *all, const mt_target_survey *more)
{
    all->least = fmin(all->least, more->least);
    all->most = fmax(all->most, more->most);
    all->has_fractions |= more->has_fractions;
    all->has_other_sums |= more->has_other_sums;
}

static mt_status fit_set(fitting *f, const mt_sequence_set *set, const mt_declaration *from, mt_error *err)
{
    /* The task follows from the first y's shape, and from the values of all. */
    mt_sequence_file all = {0};
    for (const mt_sequence_file *file = set->files; file < set->files + set->file_count; file++) {
        if (!file->y.origin && from->train_set->count > 0)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s has no targets to choose the best weights by; expected %s, or no valid_set_list",
                file->x.origin, file->target_hint);
        if (all.survey.known == 0 && file->y.origin)
            all = *file;
        else if (file->survey.known > 0)
            join_surveys(&all.survey, &file->survey);
    }
    if (all.survey.known == 0 && from->train_set->common.collection == &set->collection)
        return mt_fail(err, MT_BAD_INPUT, "%s has only NaN, so there is nothing to train on: give targets",
                       all.y.origin);
    if (all.y.origin)
        MT_TRY(choose_task(f, &all, from->logger, err));
    f->former = NULL;
    for (int64_t i = 0; i < set->file_count; i++)
        MT_TRY(fit_file(f, &set->files[i], err));
    return MT_OK;
}

/* Returns the first key that the model needs and that neither the settings nor the data gave, or NULL. */
static const char *unset_key(const mt_sequence_config *c)
{
    if (mt_is_choice(c->task, "auto"))
        return "task";
    if (c->num_tokens == 0 || c->in_channels == 0)
        return c->num_tokens == 0 ? "num_tokens" : "in_channels";
    if (mt_is_choice(c->task, "sequence") && c->out_tokens == 0)
        return "out_tokens";
    if (mt_predicts_classes(c))
        return c->num_classes == 0 ? "num_classes" : NULL;
    return c->out_channels == 0 ? "out_channels" : NULL;
}

static mt_status check_sizes(const mt_sequence_config *c, const mt_settings *settings, mt_error *err)
{
    if (unset_key(c))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s is not set, and neither the data nor the weights show it: set it", unset_key(c));
    const int64_t steps = mt_target_shape(c).tokens;
    const int64_t outputs = steps * mt_outputs_per_step(c);
    if (mt_max(c->num_tokens * c->in_channels, outputs) > MT_MOST_SEQUENCE_VALUES)
        return mt_fail(err, MT_BAD_INPUT,
                       "a sample has %lld inputs and %lld outputs; expected at most %d of each: cut it into "
                       "smaller samples",
                       (long long)(c->num_tokens * c->in_channels), (long long)outputs,
                       MT_MOST_SEQUENCE_VALUES);
    if (mt_is_choice(c->pooling, "none") && steps != c->num_tokens)
        return mt_fail(
            err, MT_BAD_INPUT,
            "pooling is none (%s), which needs a step of y for each of the %lld tokens, but the task "
            "%s has %lld: set pooling to mean or flatten",
            mt_settings_origin(settings, "pooling"), (long long)c->num_tokens, c->task, (long long)steps);
    return MT_OK;
}

/* Leaves to the data again what only the starting weights say about the targets. */
static void forget_targets(mt_sequence_config *c, const mt_declaration *from)
{
    c->task = mt_is_key_chosen(from, "task") ? c->task : "auto";
    c->loss = mt_is_key_chosen(from, "loss") ? c->loss : "auto";
    c->num_classes = mt_is_key_chosen(from, "num_classes") ? c->num_classes : 0;
    c->out_tokens = mt_is_key_chosen(from, "out_tokens") ? c->out_tokens : 0;
    c->out_channels = mt_is_key_chosen(from, "out_channels") ? c->out_channels : 0;
}

/* Takes what the data gave the weights' run, for the keys that the user has not chosen. A bare file of
 * weights has no other settings, and a fine-tuning that is resumed may still name those of the run that it
 * began from. */
static mt_status take_recorded_task(mt_sequence_config *c, const mt_declaration *from, mt_heap *heap,
                                    mt_error *err)
{
    const json_t *recorded = json_object_get(from->normalization, "task");
    for (int i = 0; i < MT_COUNT(fitted_keys); i++) {
        const json_t *value = json_object_get(recorded, fitted_keys[i]);
        if (value && !mt_is_key_chosen(from, fitted_keys[i]) &&
            mt_key_parse(mt_key_find(mt_sequence_keys, fitted_keys[i]), value, NULL, c, heap, err) != MT_OK)
            return mt_error_prefix(err, "%s", from->weights_path);
    }
    return MT_OK;
}

json_t *mt_task_record(const mt_sequence_config *c)
{
    json_t *record = json_object();
    for (int i = 0; i < MT_COUNT(fitted_keys); i++)
        json_object_set_new(record, fitted_keys[i],
                            mt_key_to_json(mt_key_find(mt_sequence_keys, fitted_keys[i]), c));
    return record;
}

/* Decides whether the starting weights' head is for other targets, and if so says it. */
static bool needs_new_head(const mt_sequence_config *c, const mt_declaration *from)
{
    const mt_array *head = mt_tensor_file_find(from->weights, "head.weight");
    if (!head)
        return false;
    const char *pooling = mt_pooling_of(c);
    const mt_dims wanted = {
        2,
        {mt_outputs_per_step(c) * (mt_is_choice(pooling, "none") ? 1 : mt_target_shape(c).tokens),
         c->hidden_dim * (mt_is_choice(pooling, "flatten") ? c->num_tokens : 1)}};
    const bool gave_logits = mt_tensor_file_find(from->weights, "head.norm.weight") != NULL;
    const bool gave_classes = json_object_get(from->normalization, "commonest_class") != NULL;
    if (mt_dims_equal(&head->dims, &wanted) && gave_logits != mt_predicts_numbers(c) &&
        (!from->normalization || gave_classes == mt_predicts_classes(c)))
        return false;
    char shapes[2][MT_SHAPE_TEXT];
    mt_log(from->logger,
           "%s has a head of %s for %s, but the task %s needs one of %s, so a new head starts untrained; all "
           "but head.* is loaded",
           from->weights_path, mt_dims_text(&head->dims, shapes[0]),
           gave_classes  ? "classes"
           : gave_logits ? "labels"
                         : "numbers",
           c->task, mt_dims_text(&wanted, shapes[1]));
    return true;
}

mt_status mt_fit_task(mt_sequence_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err)
{
    mt_sequence_config *c = &m->config;
    MT_TRY(take_recorded_task(c, from, heap, err));
    const mt_sequence_config former = *c;
    const bool refits = from->fine_tunes && from->train_set->common.collection;
    if (refits)
        forget_targets(c, from);
    fitting f = {c, *c, from->settings, .former = refits ? &former : NULL};
    const mt_set *sets[] = {from->train_set, from->valid_set};
    for (int i = 0; i < MT_COUNT(sets); i++)
        if (sets[i]->common.collection)
            MT_TRY(fit_set(&f, (const mt_sequence_set *)sets[i]->common.collection, from, err));
    c->num_classes = c->num_classes ? c->num_classes : f.classes;
    /* A plan without data is for the sizes in the settings. */
    const bool has_no_data = sets[0]->count + sets[1]->count == 0 && !from->awaits_arrays;
    if (sets[0]->kind == &mt_synthetic_set || sets[1]->kind == &mt_synthetic_set || has_no_data)
        mt_size_synthetic_sequences(c);
    MT_TRY(mt_sequence_config_check(c, from->settings, err));
    MT_TRY(check_sizes(c, from->settings, err));
    m->has_new_head = from->fine_tunes && needs_new_head(c, from);
    return MT_OK;
}
