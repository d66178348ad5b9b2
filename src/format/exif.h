/* exif.h - read a photo's orientation from its EXIF data. */
#ifndef MT_FORMAT_EXIF_H
#define MT_FORMAT_EXIF_H

#include "format/file.h"

/* Returns the orientation, from 1 (stored upright) to 8, or 0 if the data has none that can be read. The data
 * is a TIFF structure, with or without the "Exif\0\0" that a JPEG file puts before it. */
int mt_exif_orientation(mt_bytes exif);

#endif
