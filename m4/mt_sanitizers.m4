# MT_SANITIZERS
# -------------
# Handle --enable-sanitizers, and substitute SANITIZER_FLAGS for compiling and for linking.
# The first report ends the program, so a test cannot pass with one in its log.
AC_DEFUN([MT_SANITIZERS], [
AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@],
    [instrument host code; LIST is address,undefined (the default) or thread])],
  [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])

SANITIZER_FLAGS=
AS_IF([test "$enable_sanitizers" != no], [
  SANITIZER_FLAGS="-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"
  AC_MSG_CHECKING([whether $CC links with -fsanitize=$enable_sanitizers])
  mt_saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS $SANITIZER_FLAGS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([cannot use --enable-sanitizers=$enable_sanitizers: choose address,undefined or thread, and install the compiler's sanitizer libraries])
  ])
  CFLAGS=$mt_saved_CFLAGS
])
AC_SUBST([SANITIZER_FLAGS])
])
