# Everything comes from the system: nothing is vendored or downloaded.
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libcrypt)
pkg_check_modules(ldns REQUIRED IMPORTED_TARGET ldns)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2>=1.47)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=3)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(yaml-cpp REQUIRED IMPORTED_TARGET yaml-cpp)
set(modules cares crypt ldns nghttp2 openssl re2 yaml-cpp)
# ldns does not declare that it uses OpenSSL.
list(APPEND ldns_STATIC_LIBRARIES ${openssl_STATIC_LIBRARIES})

# Sets RESULT to the archives of the named libraries, and adds the names that have none to `missing_archives`.
function(rollcall_find_archives result)
  set(archives "")
  foreach(name ${ARGN})
    # The compiler knows where its own libraries and libc's are.
    if(name MATCHES "^(atomic|dl|m|pthread|rt)$")
      list(APPEND archives ${name})
      continue()
    endif()
    find_library(ARCHIVE_${name} lib${name}.a)
    list(APPEND archives ${ARCHIVE_${name}})
    if(NOT ARCHIVE_${name})
      list(APPEND missing_archives lib${name}.a)
    endif()
  endforeach()
  set(${result} ${archives} PARENT_SCOPE)
  set(missing_archives ${missing_archives} PARENT_SCOPE)
endfunction()

# Like CoreDNS, the program is by default one self-contained file, if the system has the archives for that. They include
# what each library needs in turn, such as RE2's Abseil.
set(missing_archives "")
rollcall_find_archives(other_archives boost_url c)
foreach(module ${modules})
  rollcall_find_archives(${module}_archives ${${module}_STATIC_LIBRARIES})
endforeach()
list(REMOVE_DUPLICATES missing_archives)
list(JOIN missing_archives ", " missing_archives)
if(missing_archives OR ROLLCALL_SANITIZE)
  set(static_by_default OFF)
else()
  set(static_by_default ON)
endif()
if(missing_archives AND NOT DEFINED ROLLCALL_STATIC)
  message(WARNING "The program will need shared libraries, since these archives are missing: ${missing_archives}")
endif()
option(ROLLCALL_STATIC "Link a self-contained program" ${static_by_default})

if(ROLLCALL_STATIC)
  if(missing_archives)
    message(FATAL_ERROR "ROLLCALL_STATIC needs these archives: ${missing_archives}")
  endif()
  foreach(module ${modules})
    set_property(TARGET PkgConfig::${module} PROPERTY INTERFACE_LINK_LIBRARIES ${${module}_archives})
  endforeach()
endif()

set(Boost_USE_STATIC_LIBS ${ROLLCALL_STATIC})
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)

# Debian has no archive of fmt.
add_library(formatting INTERFACE)
target_link_libraries(formatting INTERFACE $<IF:$<BOOL:${ROLLCALL_STATIC}>,fmt::fmt-header-only,fmt::fmt>)

add_library(asio INTERFACE)
target_link_libraries(asio INTERFACE Boost::headers PkgConfig::openssl Threads::Threads)
target_compile_definitions(asio INTERFACE BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION
                                          BOOST_ASIO_NO_DEPRECATED)
