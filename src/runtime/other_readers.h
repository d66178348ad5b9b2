/* other_readers.h - for data that the chosen model cannot read, find the settings under which it is read. */
#ifndef MT_RUNTIME_OTHER_READERS_H
#define MT_RUNTIME_OTHER_READERS_H

#include "runtime/setup.h"

/* Takes the status of opening a job's data or of planning it, and returns that. If it is an error before any
 * sample was read, and other models or data formats read the set's first file, adds the flags that choose
 * each to the message. */
mt_status mt_advise_other_reader(const mt_setup *setup, mt_status status, mt_error *err);

#endif
