/* joined_set.h - a set whose samples are those of other sets, one range after another. */
#ifndef MT_DATA_JOINED_SET_H
#define MT_DATA_JOINED_SET_H

#include "data/kinds.h"

/* Every joined set has these two members, which all its lists and folders add to. */
enum { MT_MEMBER_FILES, MT_MEMBER_SEQUENCES };

/* Makes a zeroed set an empty joined one. After a failure too, free the set. */
mt_status mt_open_joined_set(mt_set *set, mt_error *err);
/* Adds a zeroed member, which the set will free, and gives its number. */
mt_status mt_joined_add_member(mt_set *set, int64_t *member, mt_error *err);
/* The address holds until another member is added. MT_MEMBER_FILES stands for set->files, and has none. */
mt_set *mt_joined_member(const mt_set *set, int64_t member);
/* Appends `count` samples of a member to the set, from its sample `first` on. */
mt_status mt_joined_append(mt_set *set, int64_t member, int64_t first, int64_t count, mt_error *err);
/* Ends the building. A set with nothing but set->files becomes an mt_file_set. */
void mt_joined_finish(mt_set *set);

#endif
