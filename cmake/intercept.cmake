# The preloaded wrappers. They pass arguments on as 64-bit words.
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(WARNING "The wrappers need a 64-bit machine, and are left out")
  return()
endif()

# A wrapper is loaded into programs that have no sanitizer's runtime, so it takes its own copy of
# the layers below, and only the checks that need none.
file(GLOB_RECURSE below CONFIGURE_DEPENDS src/base/*.c src/job/*.c src/segment/*.c)
file(GLOB common CONFIGURE_DEPENDS src/intercept/*.c)
file(GLOB mpi_sources CONFIGURE_DEPENDS src/intercept/mpi_*.c)
file(GLOB io_sources CONFIGURE_DEPENDS src/intercept/io_*.c)
list(REMOVE_ITEM common ${mpi_sources} ${io_sources})
if(JOBMETER_SANITIZE)
  add_library(jm_intercept STATIC ${common} ${below})
  target_link_libraries(jm_intercept PUBLIC Threads::Threads)
else()
  add_library(jm_intercept STATIC ${common})
  target_link_libraries(jm_intercept PUBLIC jm_segment)
endif()
target_link_libraries(jm_intercept PUBLIC ${CMAKE_DL_LIBS})
if(JOBMETER_SANITIZE MATCHES undefined)
  target_compile_options(jm_intercept PUBLIC -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

set(mpi_map ${PROJECT_SOURCE_DIR}/src/intercept/mpi.map)
add_library(jobmeter-mpi MODULE ${mpi_sources})
target_link_libraries(jobmeter-mpi PRIVATE jm_intercept)
target_link_options(jobmeter-mpi PRIVATE LINKER:--version-script=${mpi_map} LINKER:-z,defs)
set_target_properties(jobmeter-mpi PROPERTIES LINK_DEPENDS ${mpi_map})
# Some 1,400 functions of a few instructions each: these would double their size and build time.
set_source_files_properties(src/intercept/mpi_exports.c PROPERTIES COMPILE_OPTIONS
                            "-g0;-fno-function-sections;-fno-stack-protector;-fno-sanitize=all")
install(TARGETS jobmeter-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/jobmeter)

# It looks into glibc's streams.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ stdio.h HAVE_GLIBC)
if(HAVE_GLIBC)
  add_library(jobmeter-io MODULE ${io_sources})
  target_link_libraries(jobmeter-io PRIVATE jm_intercept)
  # Bound at once, since binding in a signal handler takes more stack than it may have.
  target_link_options(jobmeter-io PRIVATE LINKER:-z,defs LINKER:-z,now)
  install(TARGETS jobmeter-io LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/jobmeter)
endif()
