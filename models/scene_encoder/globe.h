/* globe.h - longitude and latitude as points in space, and a flat map in metres around any such point.
 *
 * The Earth is a sphere of its mean radius, which gives lengths to within 0.6%. Points in space have no seam
 * at the antimeridian or the poles. The map is the azimuthal equidistant projection, with x to the east and
 * y to the north. Nothing here allocates. */
#ifndef MT_SCENE_ENCODER_GLOBE_H
#define MT_SCENE_ENCODER_GLOBE_H

#include "scene_encoder/points.h"

/* A position on a map, or a longitude and a latitude. */
typedef struct mt_place {
    double x, y;
} mt_place;

/* The map of a file that is not in degrees is that file's own x and y. */
typedef struct mt_map {
    const mt_track_file *file;
    double centre[MT_SPACE], east[MT_SPACE], north[MT_SPACE];
} mt_map;

/* Turns a position as the file writes it into a point's coordinates. */
void mt_to_space(const mt_track_file *file, mt_place written, double at[MT_SPACE]);
mt_map mt_map_around(const mt_track_point *centre);
mt_place mt_on_map(const mt_map *map, const double at[MT_SPACE]);
/* Returns a place on the map as the file would write it. */
mt_place mt_off_map(const mt_map *map, mt_place place);

#endif
