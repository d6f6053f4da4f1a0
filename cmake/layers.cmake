# jobmeter_layer(NAME [LIBRARY...]) makes src/NAME the static library jm_NAME. It links the layer
# declared before it, so a call in the wrong direction fails to link. A new file needs no edit here.
function(jobmeter_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
  if(NOT sources)
    return()
  endif()
  add_library(jm_${name} STATIC ${sources})
  target_link_libraries(jm_${name} PUBLIC ${JOBMETER_TOP_LAYER} ${ARGN})
  jobmeter_sanitize(jm_${name})
  set_property(GLOBAL APPEND PROPERTY JOBMETER_LAYERS jm_${name})
  set(JOBMETER_TOP_LAYER jm_${name} PARENT_SCOPE)
  set(JOBMETER_LAYER_LIBRARIES ${JOBMETER_LAYER_LIBRARIES} ${ARGN} PARENT_SCOPE)
endfunction()
