/* sizes.h - limits of the fused kernels that planning must know too. */
#ifndef MT_CUDA_SIZES_H
#define MT_CUDA_SIZES_H

/* The most columns that a row of MT_OP_RESIDUAL may have on a GPU. */
enum { MT_WIDEST_RESIDUAL = 2048 };
/* The most columns that a row of MT_OP_ADALN may have on a GPU. */
enum { MT_WIDEST_ADALN = 512 };

/* The keys whose gradients a thread block of flash attention has registers for. */
#define MT_FLASH_PASS_KEYS(head_size) ((head_size) <= 32 ? 128 : 64)

#endif
