#include "data/sequence_set.h"

#include "data/growing.h"
#include "data/list_file.h"
#include "data/reader_pool.h"
#include "format/npz.h"
#include "format/packed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each thread holds one whole sequence, decompressed. No more threads are used than fit in this. */
static const int64_t unpacking_budget = (int64_t)8 << 30;

typedef struct frame {
    int64_t sequence, place; /* its file, and its index on that file's first axis */
    int64_t offset, bytes;   /* of its record in the temporary file */
    bool is_bad;             /* an error's message, with its NUL, lies there instead */
} frame;

typedef struct sequence {
    int64_t length;       /* of its first axis, with the marked frames */
    int64_t first, count; /* its frames in the set */
    mt_origin origin;
} sequence;

typedef struct sequence_set {
    const mt_data_format *format;
    mt_npz *npz;        /* for looking into files while they are listed */
    mt_file_list paths; /* of the sequences */
    mt_file_list names; /* of the frames */
    sequence *sequences;
    frame *frames;
    size_t sequence_room, frame_room;
    char *map; /* the temporary file */
    size_t map_bytes;
} sequence_set;

/* NOLINTNEXTLINE(readability-non-const-parameter): other kinds write to `room` */
static const char *name(const mt_set *set, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    (void)room;
    return mt_file_list_path(&((const sequence_set *)set->state)->names, index);
}

static mt_status fetch(const mt_set *set, mt_source *source, mt_error *err)
{
    const sequence_set *self = set->state;
    const frame *f = &self->frames[source->index];
    if (f->is_bad)
        return mt_fail(err, MT_BAD_INPUT, "%s", self->map + f->offset);
    source->record = (mt_bytes){self->map + f->offset, (size_t)f->bytes};
    return MT_OK;
}

static mt_status blame(const mt_set *set, int64_t index, mt_error *err)
{
    const sequence_set *self = set->state;
    const frame *f = &self->frames[index];
    return mt_error_prefix(err, "%s[%lld]", mt_file_list_path(&self->paths, f->sequence),
                           (long long)f->place);
}

static mt_origin origin(const mt_set *set, int64_t index)
{
    const sequence_set *self = set->state;
    mt_origin of_frame = self->sequences[self->frames[index].sequence].origin;
    of_frame.place = (uint64_t)self->frames[index].place;
    return of_frame;
}

static void close_set(void *state)
{
    sequence_set *self = state;
    if (self->map)
        munmap(self->map, self->map_bytes);
    mt_npz_destroy(self->npz);
    mt_file_list_free(&self->paths);
    mt_file_list_free(&self->names);
    free(self->sequences);
    free(self->frames);
}

mt_status mt_open_sequence_set(mt_set *set, const mt_set_spec *spec, mt_error *err)
{
    static const mt_set_kind kind = {name, fetch, mt_fingerprint_of_names, blame, close_set, origin};
    sequence_set *self;
    MT_NEW(&set->heap, self, 1, err);
    self->format = spec->format;
    set->kind = &kind;
    set->state = self;
    return mt_npz_create(&self->npz, 0, err);
}

bool mt_is_sequence(const mt_set *set, const char *path)
{
    const sequence_set *self = set->state;
    mt_error ignored;
    return mt_npz_open(self->npz, path, &ignored) == MT_OK &&
           mt_npz_has(self->npz, self->format->sequences->frame_numbers);
}

/* A frame is named as its own file would be: "day_7.npz" has "day_7_00000031.npz". */
static mt_status add_frame(mt_set *set, const char *path, int64_t place, double number, mt_error *err)
{
    sequence_set *self = set->state;
    char text[MT_PATH_MAX + MT_SAMPLE_NAME_BYTES];
    const char *ending = mt_path_ending(path);
    snprintf(text, sizeof text, "%.*s_%08.0f%s", (int)(ending - path), path, number, ending);
    MT_GROW(self->frames, self->frame_room, set->count + 1, err);
    self->frames[set->count++] = (frame){self->paths.count, place};
    return mt_file_list_add(&self->names, text, err);
}

static mt_status check_notes(const json_t *notes, int64_t frames, mt_error *err)
{
    if (notes && !json_is_array(notes))
        return mt_fail(err, MT_BAD_INPUT, "holds %s", mt_json_kind(notes));
    if (notes && json_array_size(notes) != (size_t)frames)
        return mt_fail(err, MT_BAD_INPUT, "has %zu items", json_array_size(notes));
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (!json_is_object(json_array_get(notes, i)))
            return mt_fail(err, MT_BAD_INPUT, "has %s as item %zu", mt_json_kind(json_array_get(notes, i)),
                           i + 1);
    return MT_OK;
}

static mt_status add_frames(mt_set *set, const char *path, const mt_array *numbers, const json_t *notes,
                            int64_t *marked, mt_error *err)
{
    sequence_set *self = set->state;
    char shape[MT_SHAPE_TEXT];
    mt_error fault;
    if (numbers->dims.rank != 1)
        return mt_fail(err, MT_BAD_INPUT, "%s: %s has shape %s; expected one number for each frame", path,
                       self->format->sequences->frame_numbers, mt_dims_text(&numbers->dims, shape));
    const int64_t length = numbers->dims.size[0];
    if (check_notes(notes, length, &fault) != MT_OK)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has %lld frames, but the .json file beside it %s; expected a list with an object "
                       "for each frame: copy both from the same conversion",
                       path, (long long)length, fault.message);
    const int64_t first = set->count;
    for (int64_t i = 0; i < length; i++) {
        if (mt_has_mark(json_array_get(notes, (size_t)i), self->format->filter.mark))
            ++*marked;
        else
            MT_TRY(add_frame(set, path, i, mt_array_stored_double(numbers, i), err));
    }
    MT_GROW(self->sequences, self->sequence_room, self->paths.count + 1, err);
    self->sequences[self->paths.count] = (sequence){length, first, set->count - first, mt_file_origin(path)};
    return mt_file_list_add(&self->paths, path, err);
}

mt_status mt_sequence_set_add(mt_set *set, const char *path, const json_t *notes, int64_t *marked,
                              mt_error *err)
{
    const sequence_set *self = set->state;
    mt_heap heap = {0};
    mt_array numbers;
    int64_t scratch_bytes = 0;
    MT_TRY(mt_npz_open(self->npz, path, err));
    mt_status status = mt_npz_load_into(self->npz, self->format->sequences->frame_numbers, &heap, &numbers,
                                        &scratch_bytes, err);
    if (status == MT_OK)
        status = add_frames(set, path, &numbers, notes, marked, err);
    mt_heap_free(&heap);
    return status;
}

typedef struct unpacker {
    sequence_set *set;
    mt_set_spec spec;
    mt_reader_pool readers;
    char path[MT_PATH_MAX]; /* that the temporary file had */
    int fd;
    atomic_int_fast64_t file_bytes;
    atomic_bool has_failed;
    mt_error failure; /* written by the thread that sets has_failed */
} unpacker;

/* One sequence in memory. */
typedef struct loaded {
    mt_heap heap;
    mt_npz *npz;
    mt_memory_set frames;
} loaded;

static mt_status load(loaded *l, const unpacker *u, int64_t number, mt_error *err)
{
    const mt_sequence_format *format = u->spec.format->sequences;
    const int64_t length = u->set->sequences[number].length;
    MT_TRY(mt_npz_create(&l->npz, 0, err));
    MT_TRY(mt_npz_open(l->npz, mt_file_list_path(&u->set->paths, number), err));
    for (int i = 0; format->array_name(i); i++) {
        const char *array_name = format->array_name(i);
        mt_array array;
        int64_t scratch_bytes = 0;
        MT_TRY(mt_npz_load_into(l->npz, array_name, &l->heap, &array, &scratch_bytes, err));
        if (array.fortran_order && array.dims.rank > 1)
            return mt_fail(err, MT_BAD_INPUT, "%s is in Fortran order: save a sequence's arrays in C order",
                           array_name);
        MT_TRY(mt_arrays_put(&l->frames.arrays, array_name, &array, err));
    }
    MT_TRY(u->spec.format->arrays.count_stacked(&u->spec, &l->frames.arrays, &l->frames.count, err));
    if (l->frames.count != length)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has %lld frames, and the other arrays %lld: stack every array on a first axis of "
                       "that length",
                       format->frame_numbers, (long long)length, (long long)l->frames.count);
    return MT_OK;
}

static mt_status store(unpacker *u, frame *f, const void *data, mt_error *err)
{
    f->offset = atomic_fetch_add(&u->file_bytes, mt_round_up(f->bytes, MT_RECORD_ALIGNMENT));
    return mt_file_write_at(u->fd, u->path, data, (size_t)f->bytes, f->offset, err);
}

static mt_status unpack_sequence(unpacker *u, int64_t number, void *reader, loaded *l, mt_error *err)
{
    const sequence *s = &u->set->sequences[number];
    char *record = NULL;
    MT_NEW(&l->heap, record, u->spec.records->most_bytes(u->spec.model), err);
    const mt_status of_file = load(l, u, number, err);
    for (frame *f = u->set->frames + s->first; f < u->set->frames + s->first + s->count; f++) {
        const mt_source source = {.index = f->place, .in_memory = &l->frames};
        const mt_status status =
            of_file != MT_OK ? of_file : u->spec.records->write(reader, source, record, &f->bytes, err);
        if (status != MT_OK && status != MT_BAD_INPUT)
            return mt_error_prefix(err, "%s", mt_file_list_path(&u->set->paths, number));
        f->is_bad = status != MT_OK;
        f->bytes = f->is_bad ? (int64_t)strlen(err->message) + 1 : f->bytes;
        if (store(u, f, f->is_bad ? err->message : record, err) != MT_OK)
            return mt_error_prefix(err, "sequences are unpacked in TMPDIR, which may name another folder");
    }
    return MT_OK;
}

static void run_task(const void *job, int64_t number, int thread)
{
    unpacker *u = *(unpacker *const *)job;
    if (u->has_failed || u->set->sequences[number].count == 0)
        return;
    loaded l = {0};
    mt_error err;
    if (unpack_sequence(u, number, u->readers.readers[thread], &l, &err) != MT_OK &&
        !atomic_exchange(&u->has_failed, true))
        u->failure = err;
    mt_npz_destroy(l.npz);
    mt_heap_free(&l.heap);
}

static mt_status create_file(unpacker *u, mt_error *err)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    MT_TRY(mt_path_join(u->path, folder, "mixtrain-frames-XXXXXX", err));
    u->fd = mkostemp(u->path, O_CLOEXEC);
    if (u->fd < 0)
        return mt_fail(
            err, MT_IO_ERROR,
            "%s: cannot make a file to unpack sequences in: %s; set TMPDIR to a folder that you may write",
            folder, strerror(errno));
    unlink(u->path);
    mt_log(u->spec.logger, "%s: unpacking %lld frames of %lld sequences in %s", u->spec.key,
           (long long)u->set->names.count, (long long)u->set->paths.count, folder);
    return MT_OK;
}

static mt_status unpack(unpacker *u, mt_set *set, mt_error *err)
{
    sequence_set *self = u->set;
    int64_t longest = 1;
    for (int64_t i = 0; i < self->paths.count; i++)
        longest = mt_max(longest, self->sequences[i].length);
    /* A record of every slot is as large as a frame of float32. An array's compressed form lies beside it. */
    const int64_t per_thread = (longest + longest / 4 + 2) * u->spec.records->most_bytes(u->spec.model);
    const int64_t threads =
        mt_max(mt_min(mt_min(u->spec.threads, self->paths.count), unpacking_budget / per_thread), 1);
    set->opening_bytes = threads * per_thread;
    MT_TRY(mt_reader_pool_open(&u->readers, u->spec.format->plain_reader, u->spec.model, (int)threads, err));
    mt_pool_run(u->readers.pool, run_task, &u, self->paths.count);
    if (u->has_failed) {
        *err = u->failure;
        return err->status;
    }
    void *map = mmap(NULL, (size_t)u->file_bytes, PROT_READ, MAP_SHARED, u->fd, 0);
    if (map == MAP_FAILED)
        return mt_fail(err, MT_NO_MEMORY,
                       "cannot map the %lld bytes of unpacked sequences: %s; raise `ulimit -v`",
                       (long long)u->file_bytes, strerror(errno));
    self->map = map;
    self->map_bytes = (size_t)u->file_bytes;
    return MT_OK;
}

mt_status mt_sequence_set_unpack(mt_set *set, const mt_set_spec *spec, mt_error *err)
{
    sequence_set *self = set->state;
    unpacker u = {self, *spec};
    u.spec.only_predicts = false; /* a record cannot say that a sample has no targets */
    mt_npz_destroy(self->npz);
    self->npz = NULL;
    if (set->count == 0)
        return MT_OK;
    set->host_bytes = mt_file_list_bytes(&self->names) + mt_file_list_bytes(&self->paths) +
                      set->count * (int64_t)sizeof(frame) + self->paths.count * (int64_t)sizeof(sequence);
    MT_TRY(create_file(&u, err));
    const mt_status status = unpack(&u, set, err);
    mt_reader_pool_close(&u.readers);
    close(u.fd);
    return status;
}
