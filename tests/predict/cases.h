/* cases.h - a tiny trained run of each kind of model, with three samples both in files and in memory. Any
 * error here fails the running test. */
#ifndef MT_TESTS_PREDICT_CASES_H
#define MT_TESTS_PREDICT_CASES_H

#include "base/memory.h"
#include "format/named_arrays.h"

enum { SCENE_ENCODER, PLANNER, TOKEN_PLANNER, CASES };
enum { SAMPLES = 3 };

typedef struct trained_case {
    mt_heap heap;
    const char *run;       /* its folder */
    mt_settings *settings; /* those that it was trained with; the samples are their valid_set_list */
    mt_arrays inputs;      /* the same samples */
} trained_case;

/* `more` is further keys and values for training, as mt_test_set_pairs takes them; or NULL. */
void train_case(trained_case *c, int which, const char *const *more);
void free_case(trained_case *c);
/* Makes `to` all arrays of `from` but those whose names hold `part`. */
void copy_without(mt_arrays *to, const mt_arrays *from, const char *part);

#endif
