/* reader.h - from any source to a scene, for each model whose state starts with an mt_scene_config. */
#ifndef MT_SCENE_READER_H
#define MT_SCENE_READER_H

#include "data/kinds.h"
#include "scene/plot.h"
#include "scene/record.h"

typedef struct mt_scene_reader {
    const void *model;
    mt_npz *npz;
    mt_scene scene;
    void *scratch; /* the model's own */
} mt_scene_reader;

mt_status mt_scene_reader_open(const void *model, size_t scratch_bytes, mt_heap *heap, void **reader,
                               mt_error *err);
mt_status mt_scene_reader_load(mt_scene_reader *reader, mt_source source, mt_error *err);
/* Puts the file's name before the message, as a record's is later. */
mt_status mt_scene_blame(mt_source source, mt_error *err);

/* The members that the models of scenes share in their mt_model. */
int64_t mt_scene_reader_bytes(const void *model);
void mt_scene_reader_close(void *reader);
mt_status mt_scene_reader_plot(void *reader, mt_source source, const mt_prediction *prediction, mt_svg *svg,
                               mt_error *err);
/* A NAME.npz per scene. In a folder, a scene is left out if NAME.json marks it is_skipped. */
const mt_data_format *mt_scene_format(const void *model);
extern const mt_record_format mt_scene_records;

#endif
