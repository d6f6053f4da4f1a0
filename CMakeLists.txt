cmake_minimum_required(VERSION 3.16)
project(jobmeter VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Where a job's time went, why, and what to change")

option(JOBMETER_TESTS "Build the unit tests" OFF)
option(JOBMETER_WERROR "Treat warnings as errors" OFF)
set(JOBMETER_SANITIZE "" CACHE STRING "Sanitizers: address,undefined or thread")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/folders.cmake)
include(cmake/flags.cmake)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED libpcre2-8) # Only its header: it is loaded on first use.
include_directories(SYSTEM ${PCRE2_INCLUDE_DIRS})
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c)

# Each layer may use those before it; docs/architecture.md gives their jobs.
jobmeter_layer(base Threads::Threads)
jobmeter_layer(job)
jobmeter_layer(segment)
jobmeter_layer(client)
jobmeter_layer(metrics m)
jobmeter_layer(formats ZLIB::ZLIB ${CMAKE_DL_LIBS})
jobmeter_layer(analysis)
jobmeter_layer(loop)
jobmeter_layer(store)
jobmeter_layer(collect)
jobmeter_layer(sinks)
jobmeter_layer(report PkgConfig::JSONC)
jobmeter_layer(agent)

include(cmake/client.cmake)
include(cmake/intercept.cmake)
include(cmake/command.cmake)
include(cmake/python.cmake)

if(JOBMETER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
