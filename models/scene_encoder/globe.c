#include "scene_encoder/globe.h"

#include <math.h>

static const double radius = 6371008.8, degree = M_PI / 180;

void mt_to_space(const mt_track_file *file, mt_place written, double at[MT_SPACE])
{
    if (!file->in_degrees) {
        at[0] = written.x;
        at[1] = written.y;
        at[2] = 0;
        return;
    }
    double longitude = remainder(written.x, 360) * degree, latitude = written.y * degree;
    at[0] = radius * cos(latitude) * cos(longitude);
    at[1] = radius * cos(latitude) * sin(longitude);
    at[2] = radius * sin(latitude);
}

mt_map mt_map_around(const mt_track_point *centre)
{
    const mt_track_file *file = centre->track->file;
    const double *at = centre->at;
    if (!file->in_degrees)
        return (mt_map){file};
    double longitude = atan2(at[1], at[0]), latitude = atan2(at[2], hypot(at[0], at[1]));
    return (mt_map){file,
                    {at[0], at[1], at[2]},
                    {-sin(longitude), cos(longitude), 0},
                    {-sin(latitude) * cos(longitude), -sin(latitude) * sin(longitude), cos(latitude)}};
}

mt_place mt_on_map(const mt_map *map, const double at[MT_SPACE])
{
    if (!map->file->in_degrees)
        return (mt_place){at[0], at[1]};
    double east = 0, north = 0, up = 0;
    for (int i = 0; i < MT_SPACE; i++) {
        east += (at[i] - map->centre[i]) * map->east[i];
        north += (at[i] - map->centre[i]) * map->north[i];
        up += at[i] * map->centre[i] / radius;
    }
    double aside = hypot(east, north);
    double stretch = aside > 0 ? radius * atan2(aside, up) / aside : 1;
    return (mt_place){stretch * east, stretch * north};
}

mt_place mt_off_map(const mt_map *map, mt_place place)
{
    if (!map->file->in_degrees)
        return place;
    double angle = hypot(place.x, place.y) / radius;
    double shrink = angle > 0 ? sin(angle) / angle : 1;
    double at[MT_SPACE];
    for (int i = 0; i < MT_SPACE; i++)
        at[i] = cos(angle) * map->centre[i] + shrink * (place.x * map->east[i] + place.y * map->north[i]);
    double longitude = atan2(at[1], at[0]) / degree;
    return (mt_place){longitude < 0 && map->file->counts_to_360 ? longitude + 360 : longitude,
                      atan2(at[2], hypot(at[0], at[1])) / degree};
}
