/* version.c - the release number, which configure.ac sets. */
#include "mixtrain.h"

const char *mt_version(void)
{
    return PACKAGE_VERSION;
}
