cmake_minimum_required(VERSION 3.25)
project(rollcall VERSION 0.4.0 DESCRIPTION "Kubernetes cluster DNS for stateful workloads" LANGUAGES CXX)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

rollcall_layer(base base asio formatting Boost::url PkgConfig::cares)
set_source_files_properties(base/loop/asio.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
rollcall_layer(dns dns base PkgConfig::ldns PkgConfig::nghttp2)
rollcall_layer(objects watch/objects base nlohmann_json::nlohmann_json)
rollcall_layer(watch watch objects PkgConfig::yaml-cpp)
target_include_directories(objects SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(base PUBLIC ROLLCALL_VERSION="${PROJECT_VERSION}")
rollcall_layer(zones zones dns objects)
rollcall_layer(controllers controllers watch PkgConfig::re2)
rollcall_layer(embedded embedded controllers)
rollcall_layer(load tools/load dns)
rollcall_layer(diagnosis diagnosis embedded)
rollcall_layer(server server zones diagnosis PkgConfig::crypt)
# The plugins' handlers are compiled for speed, and their Corefile parsing for size. Both are compiled in batches, so that
# an edit to one plugin rebuilds quickly. Smaller batches would lengthen a cold build, since each parses the same headers.
rollcall_layer(handlers plugins EXCEPT "/(setup|list|certificates)\\.cpp$" server PkgConfig::re2)
rollcall_layer(plugins plugins handlers)
set_target_properties(handlers plugins PROPERTIES UNITY_BUILD_BATCH_SIZE 24)
rollcall_layer(cli cli plugins CLI11::CLI11)

# The program's own pages are a third of a server's memory, and no query runs the code of these layers.
if(NOT ROLLCALL_SANITIZE)
  foreach(layer diagnosis server plugins cli)
    target_compile_options(${layer} PRIVATE $<$<CONFIG:Release>:-Os>)
  endforeach()
endif()

# Of an inline function's copies the linker keeps the first, so the layers that are optimised for speed go first.
add_executable(rollcall cli/main.cpp)
foreach(layer dns zones handlers objects watch base controllers embedded)
  target_sources(rollcall PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(rollcall PRIVATE cli)
target_link_options(rollcall PRIVATE $<IF:$<BOOL:${ROLLCALL_STATIC}>,-static-pie,-pie>)
# tools/libraries reads the map, to list what is inside the program.
target_link_options(rollcall PRIVATE $<$<BOOL:${ROLLCALL_STATIC}>:LINKER:-Map=$<TARGET_FILE:rollcall>.map>)
rollcall_shrink(rollcall)
add_executable(rollcall-load tools/load/main.cpp)
target_link_libraries(rollcall-load PRIVATE load)

option(ROLLCALL_TESTS "Build the tests" OFF)
if(ROLLCALL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Packaging.cmake)
