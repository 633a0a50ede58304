find_package(Catch2 REQUIRED)
include(Catch)

# Catch2 3 ships a compiled main; with 2 it is compiled here, once.
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main OBJECT support/catch_main.cpp)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
else()
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
endif()

# The simulation is optimised, unlike the other tests, since it is worth as much as the number of histories that it runs.
file(GLOB simulation CONFIGURE_DEPENDS simulation/*.cpp)
list(FILTER simulation EXCLUDE REGEX "(main|_test)\\.cpp$")
add_library(simulation STATIC ${simulation})
target_include_directories(simulation PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(simulation PUBLIC plugins)
add_executable(simulator simulation/main.cpp)
target_link_libraries(simulator PRIVATE simulation CLI11::CLI11)
target_compile_options(simulator PRIVATE -O0 -U_FORTIFY_SOURCE)
add_test(NAME simulation/histories COMMAND simulator 1m --from 1)
set_tests_properties(simulation/histories PROPERTIES LABELS simulation)

# Tests are compiled more often than they are slow.
add_compile_options(-O0)
if(NOT ROLLCALL_SANITIZE)
  add_compile_options(-U_FORTIFY_SOURCE)
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX catch_main)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC zones)

file(GLOB_RECURSE units CONFIGURE_DEPENDS base/*.cpp dns/*.cpp watch/*.cpp zones/*.cpp controllers/*.cpp embedded/*.cpp
     diagnosis/*.cpp server/*.cpp cli/*.cpp simulation/*_test.cpp)
add_executable(unit-tests ${units} fuzz/replay_test.cpp fuzz/targets.cpp fuzz/subscription_targets.cpp
               fuzz/transport_targets.cpp)
set_source_files_properties(fuzz/replay_test.cpp watch/saved_state_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# A unity build takes each layer's tests as one file.
set_target_properties(unit-tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${units})
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  string(REGEX MATCH "^[a-z]+" group ${path})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_link_libraries(unit-tests PRIVATE cli simulation test_support test_main)
if(ROLLCALL_SANITIZE STREQUAL thread)
  # Listing the tests would run the program, which under TSan takes the settings that tools/sanitize makes.
  add_test(NAME unit/threads COMMAND unit-tests [threads])
else()
  catch_discover_tests(unit-tests PROPERTIES LABELS unit)
endif()

add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/main.cpp fuzz/targets.cpp fuzz/subscription_targets.cpp
               fuzz/transport_targets.cpp)
target_link_libraries(fuzzer PRIVATE cli test_support)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# This one replaces malloc, as the sanitizers do.
if(NOT ROLLCALL_SANITIZE)
  add_executable(query-path-test query_path/query_path_test.cpp)
  target_link_libraries(query-path-test PRIVATE plugins test_support test_main ${CMAKE_DL_LIBS})
  catch_discover_tests(query-path-test PROPERTIES LABELS unit)
endif()

# The system's Python comes first, since that is the one that the distribution's pytest is installed for.
find_program(ROLLCALL_PYTHON python3 HINTS /usr/bin)
set(isolated_launcher ${CMAKE_CURRENT_SOURCE_DIR}/support/isolate)
set(node_launcher ${isolated_launcher})
foreach(suite end_to_end cluster isolated node)
  file(GLOB scripts CONFIGURE_DEPENDS ${suite}/test_*.py)
  foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME ${suite}/${name} COMMAND ${${suite}_launcher} ${ROLLCALL_PYTHON} -B -m pytest -q ${script}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${suite}/${name} PROPERTIES
                         LABELS ${suite} TIMEOUT 1800 ENVIRONMENT BUILD_FOLDER=${PROJECT_BINARY_DIR})
    # An emulated guest that lacks a core of its own is too slow to answer in time.
    if(suite STREQUAL node)
      set_tests_properties(${suite}/${name} PROPERTIES RUN_SERIAL ON)
    endif()
  endforeach()
endforeach()
