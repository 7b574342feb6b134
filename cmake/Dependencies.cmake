# Each is used as headers only or linked statically, so the program needs nothing but glibc to run.
set(kEveryPackage "On Debian and Ubuntu, this installs all that the build needs:
  sudo apt-get install g++ pkg-config libarchive-dev libasio-dev libbz2-dev libcli11-dev libexpected-dev libfabric-dev libfmt-dev libibverbs-dev liblzma-dev libpugixml-dev libre2-dev libtomlplusplus-dev libutfcpp-dev libyaml-dev libzstd-dev nlohmann-json3-dev rapidjson-dev zlib1g-dev zstd")

# Any further arguments are subdirectories of the include path to search as well.
function(header_library target header package)
  find_path(${target}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  if(NOT ${target}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} was not found. Install ${package}. ${kEveryPackage}")
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_INCLUDE_DIR})
endfunction()

find_package(Threads REQUIRED)
header_library(asio asio.hpp "standalone Asio")
header_library(cli11 CLI/CLI.hpp CLI11)
header_library(expected tl/expected.hpp tl::expected)
header_library(fmt_headers fmt/core.h fmt)
header_library(json nlohmann/json.hpp nlohmann/json)
header_library(rapidjson rapidjson/reader.h RapidJSON)
header_library(tomlplusplus toml++/toml.h toml++)
header_library(utfcpp utf8/unchecked.h UTF8-CPP utf8cpp)
# These two libraries are loaded at run time, on the hosts that have them.
header_library(libfabric_headers rdma/fabric.h libfabric)
header_library(verbs_headers infiniband/verbs.h libibverbs)
target_compile_definitions(asio INTERFACE ASIO_NO_DEPRECATED ASIO_DISABLE_CO_AWAIT)
target_link_libraries(asio INTERFACE Threads::Threads)

# Only the readers that are called get linked, so libarchive's other dependencies are not needed.
header_library(libarchive archive.h libarchive)
foreach(name archive bz2 lzma zstd z)
  find_library(${name}_ARCHIVE lib${name}.a)
  if(NOT ${name}_ARCHIVE)
    message(FATAL_ERROR "lib${name}.a was not found. ${kEveryPackage}")
  endif()
  target_link_libraries(libarchive INTERFACE ${${name}_ARCHIVE})
endforeach()

find_program(ZSTD zstd)
if(NOT ZSTD)
  message(FATAL_ERROR "The program zstd was not found. ${kEveryPackage}")
endif()
header_library(libzstd zstd.h libzstd)
target_link_libraries(libzstd INTERFACE ${zstd_ARCHIVE})

header_library(libyaml yaml.h libyaml)
find_library(libyaml_ARCHIVE libyaml.a REQUIRED)
target_link_libraries(libyaml INTERFACE ${libyaml_ARCHIVE})

# Newer releases of RE2 bring a list of Abseil's libraries with them.
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED QUIET re2)
header_library(re2 re2/re2.h RE2)
list(FILTER re2_STATIC_LIBRARIES INCLUDE REGEX "^(re2|absl_|icu)")
list(TRANSFORM re2_STATIC_LIBRARIES REPLACE ".+" "-l:lib\\0.a")
target_link_directories(re2 INTERFACE ${re2_STATIC_LIBRARY_DIRS})
target_link_libraries(re2 INTERFACE -Wl,--start-group ${re2_STATIC_LIBRARIES} -Wl,--end-group Threads::Threads)

header_library(pugixml pugixml.hpp pugixml)
find_library(pugixml_ARCHIVE libpugixml.a)
if(NOT pugixml_ARCHIVE)
  message(FATAL_ERROR "libpugixml.a was not found. Install pugixml's static library.")
endif()
target_link_libraries(pugixml INTERFACE ${pugixml_ARCHIVE})
