# libsndfile, by its header and library, since not every distribution ships package files for it.
find_path(Sndfile_INCLUDE_DIR sndfile.h)
find_library(Sndfile_LIBRARY sndfile)
set(Sndfile_INCLUDE_DIRS ${Sndfile_INCLUDE_DIR})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Sndfile REQUIRED_VARS Sndfile_LIBRARY Sndfile_INCLUDE_DIR)
