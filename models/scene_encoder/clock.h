/* clock.h - link a file's points by steps, and find out which agents are there at each time.
 *
 * Each recording has its own step and ticks. A tick is a group of rows with nearly the same frame.
 *
 * Two points of an agent are linked if they are one step apart, give or take a fifth. If the agents share a
 * clock whose ticks are uneven, each tick is a step instead. An agent on a clock of its own has no row at the
 * others' ticks, so its latest point stands for it there. */
#ifndef MT_SCENE_ENCODER_CLOCK_H
#define MT_SCENE_ENCODER_CLOCK_H

#include "scene_encoder/points.h"

/* How far a frame may lie from a whole step, as a share of a step. Times at 30 frames a second may be written
 * 0.03, 0.07, 0.10. */
#define MT_FRAME_SLACK 0.22

/* Links the file's points, and makes its crowds in `heap`. */
mt_status mt_link_tracks(mt_track_file *file, const mt_track_config *config, mt_heap *heap, mt_error *err);

#endif
