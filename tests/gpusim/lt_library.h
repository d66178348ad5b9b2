/* lt_library.h - the file name of the toolkit's cuBLASLt, under which dlopen yields the stand-in. */
#ifndef GPUSIM_LT_LIBRARY_H
#define GPUSIM_LT_LIBRARY_H

#include <cublasLt.h>

#define GPUSIM_QUOTE(text) #text
#define GPUSIM_QUOTE_VALUE(macro) GPUSIM_QUOTE(macro)
#define GPUSIM_LT_LIBRARY "libcublasLt.so." GPUSIM_QUOTE_VALUE(CUBLAS_VER_MAJOR)

#endif
