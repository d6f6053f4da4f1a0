# libjobmeter, its header, its Fortran module and its pkg-config file.
include(CheckCCompilerFlag)

file(GLOB client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/client/*.c)
set(client_symbols ${PROJECT_SOURCE_DIR}/src/client/jobmeter.map)
add_library(libjobmeter SHARED ${client_sources})
# Never unloaded: handles, and the destructor of each thread that counted, point into it.
target_link_options(libjobmeter PRIVATE LINKER:--version-script=${client_symbols}
                    LINKER:-z,nodelete LINKER:-z,now LINKER:-z,defs)
set_target_properties(libjobmeter PROPERTIES OUTPUT_NAME jobmeter VERSION ${PROJECT_VERSION}
                      SOVERSION 0 LINK_DEPENDS ${client_symbols})

if(JOBMETER_SANITIZE)
  # It loads into programs that have no sanitizer, so it needs its own copy of the layers below.
  file(GLOB_RECURSE client_below CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/base/*.c
       ${PROJECT_SOURCE_DIR}/src/job/*.c ${PROJECT_SOURCE_DIR}/src/segment/*.c)
  add_library(client_below STATIC ${client_below})
  target_link_libraries(libjobmeter PRIVATE client_below Threads::Threads)
else()
  target_link_libraries(libjobmeter PRIVATE jm_segment)
endif()

# TLS descriptors use static TLS while it lasts, and let dlopen succeed after. AArch64 has them
# by default. Older clang-tidy refuses the flag, and sees these files through jm_client.
check_c_compiler_flag(-mtls-dialect=gnu2 JOBMETER_HAS_TLS_DESCRIPTORS)
if(JOBMETER_HAS_TLS_DESCRIPTORS)
  target_compile_options(libjobmeter PRIVATE -mtls-dialect=gnu2)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    target_compile_definitions(libjobmeter PRIVATE JM_X86_TLS_DESCRIPTORS)
  endif()
endif()
# Skylake and its kin decode a jump slowly if it touches a 32-byte boundary.
check_c_compiler_flag(-Wa,-mbranches-within-32B-boundaries JOBMETER_CAN_ALIGN_JUMPS)
if(JOBMETER_CAN_ALIGN_JUMPS)
  target_compile_options(libjobmeter PRIVATE -Wa,-mbranches-within-32B-boundaries)
endif()
set_target_properties(libjobmeter PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Relative paths, so that `cmake --install --prefix` works and an installed tree can be moved.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
configure_file(${CMAKE_CURRENT_LIST_DIR}/jobmeter.pc.in jobmeter.pc @ONLY)

install(TARGETS libjobmeter)
install(FILES include/jobmeter.h include/jobmeter.f90 TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/jobmeter.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
