/* race.h - find work in two streams that touches the same memory with nothing to order it. */
#ifndef GPUSIM_RACE_H
#define GPUSIM_RACE_H

#include "stream.h"

/* Call this just before `work` joins the stream's queue. A race is a sticky fault. */
void gpusim_check_for_races(const gpusim_stream *stream, const gpusim_work *work);

/* Whether another stream holds a graph launch that the next work of this one would not wait for. */
bool gpusim_may_overlap_a_graph(const gpusim_stream *stream);

#endif
