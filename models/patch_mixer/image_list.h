/* image_list.h - from a set's paths to its images: which they are, their order, and their classes. */
#ifndef MT_PATCH_MIXER_IMAGE_LIST_H
#define MT_PATCH_MIXER_IMAGE_LIST_H

#include "data/kinds.h"

typedef struct mt_listed_image {
    const char *path;
    const char *folder; /* where the name of its class starts in `path`, up to a slash; NULL if it has none */
    int32_t label;      /* the number of that name among the list's; -1 if it has none */
} mt_listed_image;

typedef struct mt_image_list {
    mt_listed_image *images;
    int64_t count;
    const char *origin;       /* for messages: the folder that they were taken from, or the first file */
    const char **class_names; /* in UTF-8; NULL if no image has a class */
    int64_t class_count;
} mt_image_list;

/* Whether a file is named as a picture, in a format that can be read or in another. */
bool mt_is_named_picture(const char *path);
/* Lists the images among spec->files that belong to spec's split, in spec->heap, and tells the user which
 * files it leaves out. It opens none. Finding none is an error. */
mt_status mt_list_images(const mt_set_spec *spec, mt_image_list *list, mt_error *err);
/* The format's usual_validation, for a set of images. */
mt_usual_validation mt_usual_image_validation(const mt_file_list *files);
/* The share of so many images that is held out if the settings give none. */
double mt_usual_image_share(int64_t images);

#endif
