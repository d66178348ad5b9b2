/* column_order.h - notice a table without a header whose first two columns are id, frame.
 *
 * Read as frame, id, such a table gives a "track" for each frame, which jumps from agent to agent. */
#ifndef MT_SCENE_ENCODER_COLUMN_ORDER_H
#define MT_SCENE_ENCODER_COLUMN_ORDER_H

#include "base/logger.h"
#include "scene_encoder/points.h"

/* Refuses the file if its tracks zigzag, and would take far shorter steps with frame and id swapped. If they
 * only take longer steps, as agents in a tight formation really do, it logs a warning. */
mt_status mt_check_column_order(mt_track_file *file, const mt_logger *logger, mt_error *err);

#endif
