# MT_MPI
# ------
# Handle --with-mpi. Substitute MPI_CFLAGS and MPI_LIBS, which only the program uses, and not the library.
AC_DEFUN([MT_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi], [let mpirun or srun spread a run over several processes])],
  [], [with_mpi=no])
AS_CASE([$with_mpi], [no], [mt_have_mpi=0], [yes], [mt_have_mpi=1],
  [AC_MSG_ERROR([--with-mpi takes no value. Choose an MPI with PKG_CONFIG_PATH, or MPI_CFLAGS and MPI_LIBS])])
AS_IF([test "$with_mpi" = yes], [
  mt_mpi_module=mpi
  for mt_module in mpich ompi-c mpi-c; do
    $PKG_CONFIG --exists $mt_module 2>&AS_MESSAGE_LOG_FD && mt_mpi_module=$mt_module
  done
  MT_FIND_LIBRARY([MPI], [$mt_mpi_module], [mpi.h], [MPI_Finalize()], [-lmpi],
    [AC_MSG_ERROR([MPI is missing. On Debian or Ubuntu: apt-get install libopenmpi-dev openmpi-bin pkg-config])])
], [MPI_CFLAGS= MPI_LIBS=])
AC_DEFINE_UNQUOTED([MT_HAVE_MPI], [$mt_have_mpi], [1 if the program can run as several ranks of MPI, else 0.])
AM_CONDITIONAL([HAVE_MPI], [test "$with_mpi" = yes])
])
