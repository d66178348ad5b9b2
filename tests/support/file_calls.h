/* file_calls.h - count the library's calls that open, read, write or look at a file, on any thread.
 *
 * A program that uses this is linked with $(file_call_wraps). */
#ifndef MT_TESTS_FILE_CALLS_H
#define MT_TESTS_FILE_CALLS_H

#include <stdint.h>

int64_t mt_file_calls_so_far(void);

#endif
