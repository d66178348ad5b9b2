# MT_CXX17
# --------
# Set mt_cv_cxx17 to yes if $CXX builds C++17. Only nvcc and the tests' GPU stand-in need it.
AC_DEFUN([MT_CXX17], [
AC_CACHE_CHECK([whether $CXX builds C++17], [mt_cv_cxx17], [
  AC_LANG_PUSH([C++])
  mt_saved_CXXFLAGS=$CXXFLAGS
  CXXFLAGS="$CXXFLAGS -std=c++17"
  AC_LINK_IFELSE(
    [AC_LANG_PROGRAM([[#include <optional>]], [[return std::optional<int>().has_value();]])],
    [mt_cv_cxx17=yes], [mt_cv_cxx17=no])
  CXXFLAGS=$mt_saved_CXXFLAGS
  AC_LANG_POP([C++])
])
])
