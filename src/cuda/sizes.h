/* sizes.h - limits of the fused kernels that planning must know too. */
#ifndef MT_CUDA_SIZES_H
#define MT_CUDA_SIZES_H

enum { MT_WIDEST_RESIDUAL = 2048 };

#endif
