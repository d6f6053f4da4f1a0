# Where things are installed. A wheel lays them out in the Python environment as in any prefix.
if(SKBUILD)
  set(CMAKE_INSTALL_PREFIX ${SKBUILD_DATA_DIR})
  set(CMAKE_INSTALL_LIBDIR ${SKBUILD_DATA_DIR}/lib)
  set(CMAKE_INSTALL_INCLUDEDIR ${SKBUILD_DATA_DIR}/include)
endif()
include(GNUInstallDirs)
if(SKBUILD)
  # CMAKE_INSTALL_FULL_BINDIR keeps the place that the command has once the wheel is installed.
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
endif()
