# The jobmeter command.
file(GLOB cli_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
add_executable(jobmeter ${cli_sources})
target_link_libraries(jobmeter PRIVATE ${JOBMETER_TOP_LAYER})
# Binding later would bring the loader and its tables back into each process of a run.
target_link_options(jobmeter PRIVATE LINKER:-z,now)
jobmeter_sanitize(jobmeter)

# The command finds its wrappers relative to itself, so an installed tree can be moved.
file(RELATIVE_PATH wrapper_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/jobmeter)
add_compile_definitions(JM_VERSION="${PROJECT_VERSION}" JM_WRAPPER_DIR="${wrapper_dir}")

# A copy for another machine or image may carry its libraries there.
set_target_properties(jobmeter PROPERTIES INSTALL_RPATH $ORIGIN/${wrapper_dir}/carried)
install(TARGETS jobmeter)

configure_file(src/agent/apptainer.sh apptainer.sh COPYONLY)
install(FILES src/agent/apptainer.sh DESTINATION ${CMAKE_INSTALL_LIBDIR}/jobmeter)
