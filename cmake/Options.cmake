option(ROLLCALL_WERROR "Treat warnings as errors" OFF)
set(ROLLCALL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

# Most of a file's cost is in its headers and in the templates that every file instantiates anew. So a layer is compiled
# as one file, and a name that is local to a file must be unique in its layer.
option(CMAKE_UNITY_BUILD "Compile each layer as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Line tables are enough for a profile or a backtrace, and cost little compile time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Besides being quick, mold does not warn of every glibc function that could load a module in a static program.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these falsely inside std::string, std::optional and coroutine frames (its bugs 105651 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-mismatched-new-delete)
  # In a unity build, it takes every source file for a header.
  add_compile_options(-Wno-subobject-linkage)
  # Collecting garbage less often saves up to a tenth of the compile time, for up to 300 MB more memory in each job.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
if(ROLLCALL_WERROR)
  add_compile_options(-Werror)
endif()

if(ROLLCALL_SANITIZE)
  add_compile_options(-O1 -fsanitize=${ROLLCALL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ROLLCALL_SANITIZE})
  # This check needs a pipe of its own, so it raises false alarms in the test that uses up the descriptors.
  add_compile_options(-fno-sanitize=vptr)
  # Asio has fences, which TSan does not model, but our threads meet only through mutexes and atomics.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # Clang 14 cannot compile this one check into a coroutine.
  set_source_files_properties(base/http/beast_client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
else()
  add_compile_options($<$<CONFIG:Release>:-U_FORTIFY_SOURCE> $<$<CONFIG:Release>:-D_FORTIFY_SOURCE=2>)
endif()

add_compile_options(-fPIE)
add_compile_options(-fstack-protector-strong -fstack-clash-protection)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)

# The program's own pages are a third of a server's memory, and this saves a tenth of them. Only glibc 2.36 and later
# can start a program with packed relocations.
function(rollcall_shrink target)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(DT_RELR elf.h LIBC_HAS_PACKED_RELOCATIONS)
  target_link_options(${target} PRIVATE LINKER:--gc-sections $<$<BOOL:${HAVE_MOLD}>:LINKER:--icf=all>)
  if(ROLLCALL_STATIC AND HAVE_MOLD AND LIBC_HAS_PACKED_RELOCATIONS AND NOT CMAKE_CROSSCOMPILING)
    target_link_options(${target} PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endfunction()
