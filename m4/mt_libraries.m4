# MT_FIND_LIBRARY(PREFIX, NAME, HEADER, EXPRESSION, USUAL-LIBS, IF-MISSING)
# -------------------------------------------------------------------------
# Set PREFIX_CFLAGS and PREFIX_LIBS from the user's values, else from pkg-config's module NAME,
# else to USUAL-LIBS; then prove them by linking EXPRESSION. pkg-config itself is optional.
AC_DEFUN([MT_FIND_LIBRARY], [
AC_REQUIRE([MT_PKG_CONFIG])
AC_ARG_VAR([$1_CFLAGS], [compiler flags for $2])
AC_ARG_VAR([$1_LIBS], [linker flags for $2])
AC_MSG_CHECKING([for $2])
AS_IF([$PKG_CONFIG --exists $2 2>&AS_MESSAGE_LOG_FD], [
  : "${$1_CFLAGS=$($PKG_CONFIG --cflags $2)}"
  : "${$1_LIBS=$($PKG_CONFIG --libs $2)}"
])
: "${$1_LIBS=$5}"
mt_saved_CPPFLAGS=$CPPFLAGS
mt_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $[]$1_CFLAGS"
LIBS="$[]$1_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <stdio.h>
#include <$3>]], [[return !$4;]])],
  [AC_MSG_RESULT([$[]$1_LIBS])],
  [AC_MSG_RESULT([no])
   $1_CFLAGS=
   $1_LIBS=
   $6])
CPPFLAGS=$mt_saved_CPPFLAGS
LIBS=$mt_saved_LIBS
])

AC_DEFUN([MT_PKG_CONFIG], [
AC_ARG_VAR([PKG_CONFIG], [the pkg-config program])
AC_ARG_VAR([PKG_CONFIG_PATH], [more folders for pkg-config to search])
AC_CHECK_TOOL([PKG_CONFIG], [pkg-config], [false])
])

# MT_RUNTIME_LIBRARIES
# --------------------
# Substitute MT_LIBS: all that libmixtrain.a needs, apart from CUDA.
AC_DEFUN([MT_RUNTIME_LIBRARIES], [
MT_FIND_LIBRARY([JANSSON], [jansson], [jansson.h], [json_object()], [-ljansson],
  [AC_MSG_ERROR([Jansson is missing. On Debian or Ubuntu: apt-get install libjansson-dev])])
MT_FIND_LIBRARY([DEFLATE], [libdeflate], [libdeflate.h], [libdeflate_alloc_decompressor()], [-ldeflate],
  [AC_MSG_ERROR([libdeflate is missing. On Debian or Ubuntu: apt-get install libdeflate-dev])])
MT_FIND_LIBRARY([CSV], [libcsv], [csv.h], [csv_strerror(CSV_EPARSE)], [-lcsv],
  [AC_MSG_ERROR([libcsv is missing. On Debian or Ubuntu: apt-get install libcsv-dev])])
AC_SUBST([MT_LIBS], ["$JANSSON_LIBS $DEFLATE_LIBS $CSV_LIBS -lpthread -lm -ldl"])
])
