/* reader.h - read a scene from any source: a file, a packed set's record, arrays, or a seed. It serves every
 * model whose state starts with an mt_scene_config. */
#ifndef MT_SCENE_READER_H
#define MT_SCENE_READER_H

#include "data/kinds.h"
#include "scene/plot.h"
#include "scene/record.h"

/* One loader thread's working memory. */
typedef struct mt_scene_reader {
    const void *model; /* the model's state */
    mt_npz *npz;
    mt_scene scene;   /* the one that was loaded last */
    void *scratch;    /* the `scratch_bytes` that the model asked for, for its own use */
    mt_arrays arrays; /* of the last scene from memory */
} mt_scene_reader;

/* For a model's data.reader.open: makes an mt_scene_reader in `heap`. */
mt_status mt_scene_reader_open(const void *model, size_t scratch_bytes, mt_heap *heap, void **reader,
                               mt_error *err);
/* Reads the source into reader->scene, in metres. Does not allocate. */
mt_status mt_scene_reader_load(mt_scene_reader *reader, mt_source source, mt_error *err);
/* Puts the path of the source's file, if it has one, before an error's message. Other sets name their
 * samples themselves. */
mt_status mt_scene_blame(mt_source source, mt_error *err);

/* The rest are members of an mt_model that the models of scenes share. */
int64_t mt_scene_reader_bytes(const void *model);
void mt_scene_reader_close(void *reader);
mt_status mt_scene_reader_plot(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                               mt_error *err);
/* The format is one NAME.npz per scene or per sequence. What NAME.json marks is_skipped is left out. */
const mt_data_format *mt_scene_format(const void *model);
extern const mt_record_format mt_scene_records;

#endif
