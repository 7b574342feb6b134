# Compiled alone (see cmake/Batch.cmake).
set_source_files_properties(
  base/json_text.cc
  base/format.cc                              # sets a macro for fmt
  report/json.cc                              # would slow every edit in its folder
  wire/json.cc wire/json_tape.cc wire/json_writing.cc
  os/tcp_sockets.cc probe/tcp/tcp_counters.cc # the kernel's tcp.h clashes with glibc's
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

layer(base USES expected fmt_headers LIBRARIES json utfcpp)
layer(model USES base)
layer(access USES model)
layer(wire USES access signatures LIBRARIES rapidjson)
layer(os USES base libfabric_headers verbs_headers LIBRARIES asio ${CMAKE_DL_LIBS})
layer(predict USES model)
layer(secrets USES model predict LIBRARIES re2)
layer(traces USES wire)
layer(collect USES wire os secrets traces LIBRARIES pugixml)
layer(signatures USES model LIBRARIES tomlplusplus)
# Every `explain` parses these files, and some are longer than the standard promises for a string.
target_compile_options(signatures PRIVATE -O2 -Wno-overlength-strings)
layer(ingest USES signatures os secrets traces LIBRARIES json libarchive re2)
# Logs run to gigabytes, so here speed beats size.
set_source_files_properties(${PROJECT_BINARY_DIR}/batches/src_ingest_logs.cc PROPERTIES COMPILE_OPTIONS -O3)
layer(analysis USES access predict signatures)
# A large cluster's answers run to hundreds of megabytes, and its paths to millions.
set(hot_batches base model predict analysis_gpu analysis_rdma analysis_tcp coordinator traces)
list(TRANSFORM hot_batches REPLACE ".+" "${PROJECT_BINARY_DIR}/batches/src_\\0.cc")
set_source_files_properties(base/json_text.cc wire/json_tape.cc ${hot_batches} PROPERTIES COMPILE_OPTIONS -O2)
layer(causes USES analysis)
layer(engine USES causes)
layer(remedy USES causes secrets LIBRARIES libyaml)
layer(probe USES wire os LIBRARIES asio)
# It makes and checks gigabytes of patterns.
set_source_files_properties(${PROJECT_BINARY_DIR}/batches/src_probe_bench.cc PROPERTIES COMPILE_OPTIONS -O2)
layer(apply USES wire os)
layer(agent USES model os collect probe apply)
layer(coordinator USES wire os engine secrets traces)
layer(supervise USES coordinator apply)
layer(redact USES secrets wire LIBRARIES re2)
layer(report USES causes LIBRARIES json)
layer(commands USES collect coordinator ingest probe redact remedy report supervise)
layer(cli USES agent commands LIBRARIES cli11)

# What is in another language is a file of its own, and a string in the program.
function(as_string source include)
  file(READ ${source} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/layers/${include} CONTENT "R\"sh(@text@)sh\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
endfunction()
as_string(apply/journal/engine.sh apply/engine_sh.inc)
as_string(report/html/page.css report/page_css.inc)

file(GLOB signature_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/signatures/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${signature_files})
foreach(path IN LISTS signature_files)
  file(READ ${path} text)
  # Only the tests read these lists, and they are most of the text that every `explain` would parse.
  string(REGEX REPLACE "\n(sources|examples|look_alikes) = [^\n]*(\n[] ][^\n]*)*" "" text "${text}")
  cmake_path(GET path FILENAME name)
  string(APPEND signature_rows "{\"signatures/${name}\", R\"toml(${text})toml\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/layers/signatures/signature_files.inc CONTENT "@signature_rows@" @ONLY)

file(GLOB_RECURSE every_source CONFIGURE_DEPENDS *)
add_custom_command(
  OUTPUT version.cc
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/version.cc -P ${PROJECT_SOURCE_DIR}/cmake/SourceId.cmake
  DEPENDS ${every_source} ${signature_files} ${PROJECT_SOURCE_DIR}/CMakeLists.txt
  VERBATIM)
target_sources(base PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/version.cc)

function(program name main library)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(ALLCLEAR_SANITIZE)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz/sanitizer_options.cc)
  else()
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections -Wl,--as-needed
                        $<$<CONFIG:MinSizeRel,Release>:-s>)
  endif()
endfunction()

add_subdirectory(preload)
embed(apply apply/job/ports_library.h allclear::apply::ports_library ${PROJECT_BINARY_DIR}/liballclear_ports.so)
add_dependencies(apply allclear_ports)

# A host without allclear is sent the agent alone, compressed, inside a small program that unpacks it.
program(allclear_agent agent/main.cc agent)
set(compressed ${PROJECT_BINARY_DIR}/allclear_agent.zst)
add_custom_command(
  OUTPUT ${compressed}
  # A window of 512 KiB costs 1% in size, and saves every host megabytes of page faults.
  COMMAND ${ZSTD} --quiet --force -$<IF:$<CONFIG:MinSizeRel,Release>,19,1> --zstd=wlog=19
          $<TARGET_FILE:allclear_agent> -o ${compressed}
  DEPENDS allclear_agent
  VERBATIM)
program(allclear_packed unpack/main.cc libzstd)
target_include_directories(allclear_packed PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
embed(allclear_packed unpack/compressed_agent.h allclear::unpack::compressed_agent ${compressed})

program(allclear cli/main.cc cli)
# It is not part of the coordinator's library, or every object there would wait for the agent to be linked.
add_library(packed_agent STATIC)
target_include_directories(packed_agent PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
embed(packed_agent coordinator/packed_agent.h allclear::coordinator::packed_agent ${PROJECT_BINARY_DIR}/allclear_packed)
add_dependencies(packed_agent allclear_packed)
target_link_libraries(coordinator INTERFACE packed_agent)
