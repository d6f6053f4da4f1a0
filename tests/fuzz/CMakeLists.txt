# fuzz_replay is a test. The fuzzer itself needs clang, and is built by scripts/fuzz.
if(JOBMETER_SANITIZE STREQUAL thread)
  return()
endif()
file(GLOB targets CONFIGURE_DEPENDS targets.c targets/*.c)
add_library(fuzz_targets STATIC ${targets})
target_link_libraries(fuzz_targets PUBLIC test_support)
jobmeter_sanitize(fuzz_targets)

add_executable(fuzz_replay replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)
jobmeter_sanitize(fuzz_replay)
add_test(NAME fuzz_replay COMMAND fuzz_replay)

if(JOBMETER_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer main.c)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
  jobmeter_sanitize(fuzzer)
endif()
