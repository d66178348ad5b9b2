/* predict_csv.h - write predictions as a table, with a row for each step of each element.
 *
 *   sample,name,slot,step,x,y,...,FIGURE...      a flat form has no slot and no step
 *   sample,name,step,time,load,...               rows that have labels, here times
 *
 * A sample's figures are repeated in each of its rows. Numbers read back exactly, and NaN is an empty cell.
 */
#ifndef MT_COMMANDS_PREDICT_CSV_H
#define MT_COMMANDS_PREDICT_CSV_H

#include "format/file.h"
#include "runtime/setup.h"

#define MT_CSV_START "sample,name," /* of the first line */

typedef struct mt_csv_predictions {
    mt_new_file file;
    const mt_setup *setup;
    mt_prediction_form form;
    bool has_header;
    size_t used; /* bytes of `text` that are yet to be written */
    char text[1 << 16];
} mt_csv_predictions;

/* If this succeeds, mt_csv_predictions_finish must follow. */
mt_status mt_csv_predictions_start(mt_csv_predictions *csv, const char *path, const mt_setup *setup,
                                   mt_error *err);
mt_status mt_csv_predictions_add(mt_csv_predictions *csv, const mt_prediction *prediction, mt_error *err);
/* As mt_new_file_finish. */
mt_status mt_csv_predictions_finish(mt_csv_predictions *csv, mt_status written, mt_error *err);

#endif
