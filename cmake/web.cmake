# The web page: web/ is bundled into one gzipped file, which src/report/page_bytes.c includes. Without
# Node.js or its three packages, everything else is built all the same.
option(JOBMETER_WEB "Build the web page, which takes Node.js and npm" ON)
set(web_source ${PROJECT_SOURCE_DIR}/web)
set(web_stage ${PROJECT_BINARY_DIR}/web)

# Sets `why` to what stands in the way, or to nothing.
function(jobmeter_fetch_web_packages why)
  find_program(NODE_PROGRAM NAMES node nodejs)
  find_program(NPM_PROGRAM npm)
  if(NOT EXISTS "${NODE_PROGRAM}" OR NOT EXISTS "${NPM_PROGRAM}")
    unset(NODE_PROGRAM CACHE)
    unset(NPM_PROGRAM CACHE)
    set(${why} "Node.js or npm is missing" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${NODE_PROGRAM} --version OUTPUT_VARIABLE version)
  if(NOT version MATCHES "^v([0-9]+)" OR CMAKE_MATCH_1 LESS 18)
    set(${why} "${NODE_PROGRAM} is older than version 18" PARENT_SCOPE)
    return()
  endif()
  file(SHA256 ${web_source}/package-lock.json lock)
  set(stamp ${web_stage}/node_modules/.${lock})
  if(EXISTS ${stamp})
    return()
  endif()
  file(COPY ${web_source}/package.json ${web_source}/package-lock.json DESTINATION ${web_stage})
  execute_process(COMMAND ${NPM_PROGRAM} ci --omit=dev --include=optional --ignore-scripts
                          --prefer-offline --no-audit --no-fund --no-update-notifier
                          --fetch-retries=1 --fetch-retry-mintimeout=1000 --fetch-timeout=20000
                  WORKING_DIRECTORY ${web_stage} TIMEOUT 120 RESULT_VARIABLE status
                  OUTPUT_QUIET ERROR_FILE ${web_stage}/npm.log)
  if(status EQUAL 0)
    file(TOUCH ${stamp})
  else()
    set(${why} "npm could not fetch its packages (see ${web_stage}/npm.log)" PARENT_SCOPE)
  endif()
endfunction()

if(NOT JOBMETER_WEB)
  return()
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_source}/package-lock.json)
jobmeter_fetch_web_packages(web_missing)
if(web_missing)
  message(NOTICE "jobmeter: the web page and `report --html` are left out: ${web_missing}.\n"
                 "To get them, build again with Node.js 18 or later, npm, and access to its registry.")
  return()
endif()

file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${web_source}/src/*)
add_custom_command(OUTPUT ${web_stage}/page.inc VERBATIM
                   COMMAND ${NODE_PROGRAM} ${web_source}/build.mjs ${web_stage}
                   DEPENDS ${web_files} ${web_source}/build.mjs ${web_source}/package-lock.json)
target_sources(jm_report PRIVATE ${web_stage}/page.inc)
set_source_files_properties(src/report/page_bytes.c PROPERTIES COMPILE_DEFINITIONS JM_HAS_PAGE
                            COMPILE_OPTIONS -I${web_stage} OBJECT_DEPENDS ${web_stage}/page.inc)
