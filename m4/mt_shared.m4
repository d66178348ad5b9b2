# MT_SHARED_LIBRARY
# -----------------
# Build libmixtrain.so unless --disable-shared is given, or no shared library links with these flags and
# libraries, as with LDFLAGS=-static. Gives HAVE_SHARED, SHARED_LIBRARY (its name, or empty), and
# CLIENT_LIBS: what follows -lmixtrain in mixtrain.pc.
AC_DEFUN([MT_SHARED_LIBRARY], [
AC_REQUIRE([MT_IMAGE_LIBRARIES])
AC_REQUIRE([MT_CUDA])
AC_ARG_ENABLE([shared],
  [AS_HELP_STRING([--disable-shared], [build libmixtrain.a without libmixtrain.so])], [], [enable_shared=auto])

mt_shared_summary="no: --disable-shared was given"
AS_IF([test "$enable_shared" != no], [
  AC_MSG_CHECKING([whether $CC links a shared library])
  mt_saved_CFLAGS=$CFLAGS
  mt_saved_LIBS=$LIBS
  CFLAGS="$CFLAGS -fPIC -shared"
  LIBS="$MT_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM(
      [[char json_loadf(void), libdeflate_alloc_decompressor(void), csv_parse(void);]],
      [[return json_loadf() + libdeflate_alloc_decompressor() + csv_parse();]])],
    [mt_shared_summary=yes], [mt_shared_summary="no: none links with these flags and libraries; see config.log"])
  CFLAGS=$mt_saved_CFLAGS
  LIBS=$mt_saved_LIBS
  AC_MSG_RESULT([${mt_shared_summary%%:*}])
])

AS_IF([test "$mt_shared_summary" = yes], [
  SHARED_LIBRARY=libmixtrain.so
  # Clients of version 0.1 got these from pkg-config, and may count on them.
  CLIENT_LIBS="-lpthread -lm -ldl"
  # Under any prefix but the system's, a client's loader must be told where the library is.
  AS_CASE([$prefix], [/usr], [], [CLIENT_LIBS="-Wl,-rpath,\${libdir} $CLIENT_LIBS"])
], [test "$enable_shared" = yes], [
  AC_MSG_ERROR([--enable-shared: no shared library links with these flags and libraries; see config.log])
], [
  CLIENT_LIBS="$CUDA_LIBS $MT_LIBS"
])
AC_SUBST([SHARED_LIBRARY])
AC_SUBST([CLIENT_LIBS])
AM_CONDITIONAL([HAVE_SHARED], [test -n "$SHARED_LIBRARY"])
])
