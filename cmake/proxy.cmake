# What stands in for the Metric Proxy: libproxyclient, its header and pkg-config file, and proxy_run.
add_library(proxyclient SHARED ${PROJECT_SOURCE_DIR}/src/client/compat/proxy_client.c)
target_link_libraries(proxyclient PRIVATE libjobmeter
                      $<IF:$<TARGET_EXISTS:client_below>,client_below,jm_segment>)
target_link_options(proxyclient PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,now LINKER:-z,defs)
# A program's own search path does not serve the libraries that its libraries need.
set_target_properties(proxyclient PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
configure_file(${CMAKE_CURRENT_LIST_DIR}/proxyclient.pc.in proxyclient.pc @ONLY)

add_executable(proxy_run ${PROJECT_SOURCE_DIR}/src/cli/compat/proxy_run.c)
target_link_libraries(proxy_run PRIVATE jm_agent)
jobmeter_sanitize(proxy_run)

install(TARGETS proxyclient proxy_run)
install(FILES include/metric_proxy_client.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/proxyclient.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
