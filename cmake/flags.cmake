# Compiler settings shared by every target.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(JOBMETER_WERROR)
  add_compile_options(-Werror)
endif()

# Builds TARGET with the sanitizers that this build asks for.
function(jobmeter_sanitize target)
  if(JOBMETER_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${JOBMETER_SANITIZE}
                           -fno-sanitize-recover=all -fno-omit-frame-pointer)
    # Instrumented code hides ranges from gcc, and the plain build has this warning.
    target_compile_options(${target} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>)
    # Clang would take an empty array's NULL + 0 for an overflow. gcc makes this check.
    target_compile_options(${target} PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
    target_link_options(${target} PRIVATE -fsanitize=${JOBMETER_SANITIZE})
  endif()
endfunction()
