/* record.h - a scene as a record of a packed set: its used slots, before any preparation.
 *
 * Array by array, in the order of mt_scene_array_id: its sizes, then each used slot with its index.
 * A slot's last columns are stored once if all its points share them, as a lane's attributes do.
 * Values keep their bits. docs/data.md gives the layout, which every later release must still read. */
#ifndef MT_SCENE_RECORD_H
#define MT_SCENE_RECORD_H

#include "format/file.h"
#include "scene/scene.h"

#define MT_SCENE_RECORD_KIND "scene"
enum { MT_SCENE_RECORD_VERSION = 1 };

/* The size of the largest record of a scene of this form. */
int64_t mt_scene_record_most_bytes(const mt_scene *form);
/* Writes the scene to `record`, which must be aligned for floats, and returns the record's size. */
int64_t mt_scene_to_record(const mt_scene *scene, void *record);
/* Gives the scene that mt_scene_read gave, and refuses what that would refuse. It checks every size in the
 * record. */
mt_status mt_scene_from_record(mt_scene *scene, mt_bytes record, mt_error *err);

#endif
