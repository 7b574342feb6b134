find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
file(GLOB_RECURSE cause_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/causes/*.cc)
# One batch for all areas, since each batch compiles GoogleTest's and RapidCheck's headers again.
set_source_files_properties(${cause_tests} PROPERTIES UNITY_GROUP tests_causes)
batched_sources(sources ${sources} ${cause_tests})
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE .)
# Tests spend far longer compiling than running.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE cli json re2 rapidcheck GTest::gmock GTest::gtest_main)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME unit COMMAND unit_tests --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=200")
