# Builds the tuned CPU kernels, for one instruction set or several. Without a compiler that can,
# it builds nothing, and tinynet runs on its portable kernels.
cmake_minimum_required(VERSION 3.18...3.30)
project(tinynet LANGUAGES NONE)
option(TINYNET_ALL_KERNELS "Build for every instruction set, not just for this machine" OFF)
option(TINYNET_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
endif()
if(NOT Python_FOUND OR MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang"
   OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11
   OR (CMAKE_CXX_COMPILER_ID MATCHES Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14))
  message(WARNING "The tuned kernels need GCC 11 or Clang 14 or later, and Python's headers.")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS tinynet/cpu/kernels/*.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm")
  set(is_x86 ON)
  # GCC may pass a value through an MMX register, which makes NumPy's next long double NaN.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-mno-mmx>)
endif()
set(flags_avx2 -mavx2 -mfma -mf16c)
set(flags_avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)

function(add_kernels name)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  set_target_properties(${name} PROPERTIES CXX_STANDARD 20 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${name} PRIVATE ${Python_NumPy_INCLUDE_DIRS})
  target_compile_definitions(${name} PRIVATE MODULE_NAME=${name})
  target_compile_options(${name} PRIVATE ${flags${name}} -O2 -ffp-contract=fast -fno-math-errno
                         -fopenmp-simd -Wno-psabi)
  # GCC would pad every branch target and copy blocks to save branches, where only loops matter.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=1 -fno-thread-jumps>)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  if(TINYNET_SANITIZE)
    set(checks -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_definitions(${name} PRIVATE TINYNET_SANITIZE)
    target_compile_options(${name} PRIVATE ${checks} -O1 -g1)
    target_link_options(${name} PRIVATE ${checks})
  endif()
endfunction()

# Each set takes a megabyte, so only the one that this machine would choose is installed.
set(sets _baseline)
if(is_x86)
  if(TINYNET_ALL_KERNELS OR CMAKE_CROSSCOMPILING)
    list(APPEND sets _avx2 _avx512)
  else()
    include(CheckCXXSourceRuns)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" AVX2)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }" AVX512)
    if(AVX512)
      set(sets _avx512)
    elseif(AVX2)
      set(sets _avx2)
    endif()
  endif()
endif()
foreach(name ${sets})
  add_kernels(${name})
  install(TARGETS ${name} LIBRARY DESTINATION tinynet/cpu)
endforeach()
target_compile_options(nanobind-static PRIVATE -Os)

# Many processors lack AVX-512, and an installation may move to one. It gets a compressed spare.
if(sets STREQUAL _avx512)
  add_kernels(_avx2)
  add_custom_command(TARGET _avx2 POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E tar cJf _avx2.tar.xz $<TARGET_FILE_NAME:_avx2>)
  install(FILES ${CMAKE_BINARY_DIR}/_avx2.tar.xz DESTINATION tinynet/cpu)
endif()
