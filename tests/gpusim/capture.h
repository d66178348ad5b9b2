/* capture.h - record work into a graph, and enforce what a capture forbids. */
#ifndef GPUSIM_CAPTURE_H
#define GPUSIM_CAPTURE_H

#include "stream.h"

typedef struct gpusim_capture gpusim_capture;

/* What an event recorded during a capture stands for. */
typedef struct gpusim_capture_point {
    int64_t capture_id; /* 0 for none */
    int node;
} gpusim_capture_point;

void gpusim_capture_work(gpusim_stream *stream, gpusim_work *work);
gpusim_capture_point gpusim_capture_end(const gpusim_stream *stream);
/* Fork the capture into this stream, or join a branch to it. */
cudaError_t gpusim_capture_wait(gpusim_stream *stream, gpusim_capture_point point);
/* NULL once that capture has ended. */
gpusim_capture *gpusim_find_capture(int64_t id);

/* These three take NULL for no capture. */
cudaError_t gpusim_capture_error(const gpusim_capture *capture);
void gpusim_invalidate_capture(gpusim_capture *capture);
#define gpusim_break_capture(capture, code, ...) \
    (gpusim_invalidate_capture(capture), gpusim_refuse(code, __VA_ARGS__))

/* For the calls that CUDA deems unsafe: break each capture whose mode forbids one on this thread. */
cudaError_t gpusim_forbid_in_capture(void);

void gpusim_reset_captures(void);

/* A graph that owns `work`, an array in an order fit to run. */
cudaGraph_t gpusim_new_graph(gpusim_work **work, size_t count);

#endif
