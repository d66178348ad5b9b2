# MT_IMAGE_LIBRARY(PREFIX, OPTION, NAME, HEADER, EXPRESSION, USUAL-LIBS, PACKAGE)
# -------------------------------------------------------------------------------
# Handle --with-OPTION, which takes the library if it is there. Gives MT_HAVE_PREFIX, and mt_OPTION_summary.
AC_DEFUN([MT_IMAGE_LIBRARY], [
AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do not read $1 files, even if $3 is installed])],
  [], [with_$2=auto])
mt_found=0
mt_$2_summary="no: --without-$2 was given"
AS_IF([test "$with_$2" = no], [$1_CFLAGS= $1_LIBS=], [
  mt_found=1
  mt_$2_summary=yes
  MT_FIND_LIBRARY([$1], [$3], [$4], [$5], [$6], [
    mt_found=0
    mt_$2_summary="no: $3 is missing. On Debian or Ubuntu: apt-get install $7"
    AS_IF([test "$with_$2" = yes], [AC_MSG_ERROR([--with-$2: $3 is missing. On Debian or Ubuntu: apt-get install $7])])])
])
AC_DEFINE_UNQUOTED([MT_HAVE_$1], [$mt_found], [1 if $1 files can be read, else 0.])
])

# MT_IMAGE_LIBRARIES
# ------------------
# Add the optional libpng and libjpeg-turbo to MT_LIBS.
AC_DEFUN([MT_IMAGE_LIBRARIES], [
AC_REQUIRE([MT_RUNTIME_LIBRARIES])
MT_IMAGE_LIBRARY([PNG], [png], [libpng], [png.h], [png_create_info_struct(0)], [-lpng], [libpng-dev])
MT_IMAGE_LIBRARY([JPEG], [jpeg], [libjpeg], [jpeglib.h], [jpeg_std_error(0)], [-ljpeg], [libjpeg-dev])
MT_LIBS="$PNG_LIBS $JPEG_LIBS $MT_LIBS"
])
