# MT_PROBE_FLAGS(RESULT, FLAGS-VARIABLE, CANDIDATES)
# --------------------------------------------------
# Append to RESULT each candidate that the current language's compiler takes in silence.
AC_DEFUN([MT_PROBE_FLAGS], [
AC_MSG_CHECKING([for _AC_LANG warning flags])
mt_saved_flags=$[]$2
for mt_flag in $3; do
  $2="$mt_saved_flags -Werror $mt_flag"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int probe;]])], [$1="${$1:+$[]$1 }$mt_flag"])
done
$2=$mt_saved_flags
AC_MSG_RESULT([$[]$1])
])

# MT_WARNINGS
# -----------
# Handle --enable-werror, and substitute WARN_CFLAGS and WARN_CXXFLAGS.
AC_DEFUN([MT_WARNINGS], [
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])], [], [enable_werror=no])

# Tables leave their trailing fields zero on purpose.
mt_warnings="-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wimplicit-fallthrough
  -Wlogical-op -Wduplicated-cond -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [mt_warnings="$mt_warnings -Werror"])

WARN_CFLAGS=
MT_PROBE_FLAGS([WARN_CFLAGS], [CFLAGS],
  [$mt_warnings -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings])
WARN_CXXFLAGS=
AC_LANG_PUSH([C++])
MT_PROBE_FLAGS([WARN_CXXFLAGS], [CXXFLAGS], [$mt_warnings])
AC_LANG_POP([C++])
AC_SUBST([WARN_CFLAGS])
AC_SUBST([WARN_CXXFLAGS])
])
