# Each unit/LAYER/NAME_test.c is one cmocka program, LAYER_NAME_test. TSan gets those that may
# start a thread.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC JM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC ${JOBMETER_TOP_LAYER} PkgConfig::CMOCKA)
jobmeter_sanitize(test_support)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*/*_test.c)
foreach(source ${test_sources})
  string(REGEX REPLACE "^unit/(.*)/(.*)\\.c$" "\\1_\\2" name ${source})
  if(JOBMETER_SANITIZE STREQUAL thread)
    file(STRINGS ${source} threaded REGEX "pthread|loop/|net/|daemon|collect/node|fake_node|client")
    if(NOT threaded)
      continue()
    endif()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  jobmeter_sanitize(${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 180)
endforeach()

# The linker takes the first of two functions by one name in different layers, and says nothing,
# unless it is made to load them all.
get_property(layers GLOBAL PROPERTY JOBMETER_LAYERS)
add_library(every_layer MODULE support/testing.c)
target_include_directories(every_layer PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(every_layer PRIVATE -Wl,--whole-archive ${layers} -Wl,--no-whole-archive
                      PkgConfig::CMOCKA)

add_subdirectory(fuzz)
