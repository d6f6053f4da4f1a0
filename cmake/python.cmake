# The Python package, staged in python/ of the build folder. Left out where Python's headers are
# missing, unless pip is building.
find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_Interpreter_FOUND)
  # Only CPython with the GIL has the stable ABI.
  execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys, sysconfig
if sys.implementation.name == 'cpython' and 't' not in sys.abiflags:
    print(sysconfig.get_path('include'))"
                  OUTPUT_VARIABLE python_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT Python3_Interpreter_FOUND OR NOT EXISTS "${python_headers}/Python.h")
  if(SKBUILD)
    message(FATAL_ERROR "jobmeter needs CPython with the GIL, and its headers (python3-dev).")
  endif()
  return()
endif()

set(python_source ${PROJECT_SOURCE_DIR}/python)
set(python_stage ${PROJECT_BINARY_DIR}/python)

# `run -e` lends the copy beside the wrappers to any Python. A wheel has one of its own as well.
set(python_homes ${CMAKE_INSTALL_LIBDIR}/jobmeter/python)
install(DIRECTORY ${python_source}/shim DESTINATION ${python_homes} PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  list(APPEND python_homes ${SKBUILD_PLATLIB_DIR})
endif()
foreach(home IN LISTS python_homes)
  install(DIRECTORY ${python_source}/jobmeter DESTINATION ${home} PATTERN __pycache__ EXCLUDE)
endforeach()

function(jobmeter_list_python_files out folder)
  file(GLOB_RECURSE files ${ARGN} RELATIVE ${folder} ${folder}/*.py ${folder}/*.pyi
       ${folder}/*.typed)
  set(${out} ${files} PARENT_SCOPE)
endfunction()

jobmeter_list_python_files(python_files ${python_source} CONFIGURE_DEPENDS)
jobmeter_list_python_files(staged_before ${python_stage})
foreach(file IN LISTS staged_before)
  if(NOT file IN_LIST python_files)
    file(REMOVE ${python_stage}/${file})
  endif()
endforeach()
foreach(file IN LISTS python_files)
  add_custom_command(OUTPUT ${python_stage}/${file} DEPENDS ${python_source}/${file} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E copy ${python_source}/${file} ${python_stage}/${file})
endforeach()
list(TRANSFORM python_files PREPEND ${python_stage}/)
add_custom_target(python ALL DEPENDS ${python_files})

# Python has no sanitizer's runtime, so an extension then needs its own copy of the layers.
if(JOBMETER_SANITIZE)
  file(GLOB_RECURSE plain_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
  list(FILTER plain_sources EXCLUDE REGEX "^src/(agent|api|cli|collect|intercept|tree)/")
  # Two targets that need the page would both build it, at once.
  list(FILTER plain_sources EXCLUDE REGEX "^src/report/(html|page)")
  add_library(plain_layers STATIC ${plain_sources})
  target_link_libraries(plain_layers PUBLIC ${JOBMETER_LAYER_LIBRARIES})
endif()

# Makes python/native/NAME/*.c the module jobmeter._NAME, on the stable ABI. It may call LAYER and
# those below, and python/native/*.c.
function(jobmeter_python_extension name layer)
  file(GLOB sources CONFIGURE_DEPENDS ${python_source}/native/${name}/*.c)
  if(NOT sources)
    return()
  endif()
  file(GLOB shared CONFIGURE_DEPENDS ${python_source}/native/*.c)
  set(target python_${name})
  add_library(${target} MODULE ${sources} ${shared})
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x03090000)
  target_include_directories(${target} PRIVATE ${python_source})
  target_include_directories(${target} SYSTEM PRIVATE ${python_headers})
  target_link_libraries(${target} PRIVATE $<IF:$<TARGET_EXISTS:plain_layers>,plain_layers,jm_${layer}>)
  # A libjobmeter in the same process must not bind to this copy, nor this copy to it.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _${name} PREFIX "" SUFFIX .abi3.so
                        LIBRARY_OUTPUT_DIRECTORY ${python_stage}/jobmeter)
  # As the command does, it finds the libraries that a copy for another image carries.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/../../carried)
  endif()
  add_dependencies(python ${target})
  foreach(home IN LISTS python_homes)
    install(TARGETS ${target} LIBRARY DESTINATION ${home}/jobmeter)
  endforeach()
endfunction()

jobmeter_python_extension(client client)
jobmeter_python_extension(ledger report)
jobmeter_python_extension(report report)
