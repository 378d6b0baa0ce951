# The C++ library, which needs no Python. pip builds the Python package from setup.py instead.
cmake_minimum_required(VERSION 3.18)
file(STRINGS pyklr/version.py version REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(pyklr VERSION ${version} LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT MSVC)
  # Without optimization Eigen is a hundred times slower, so a host's debug build gets it too.
  # The checks on pixels need NaN, whatever a host's own flags say.
  add_compile_options(-O3 -fno-fast-math -Wno-ignored-attributes)
endif()

add_library(pyklr SHARED csrc/library/recognizer.cpp)
add_library(pyklr::pyklr ALIAS pyklr)
target_compile_features(pyklr PUBLIC cxx_std_17)
target_include_directories(pyklr PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(pyklr PRIVATE Threads::Threads)
set_target_properties(pyklr PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads run the library's code for as long as the process lives.
  target_link_options(pyklr PRIVATE
    "LINKER:-z,nodelete" "LINKER:--version-script=${PROJECT_SOURCE_DIR}/csrc/library/exports.map")
endif()

function(add_engine set)
  add_library(pyklr_${set} OBJECT csrc/library/engine.cpp)
  target_compile_definitions(pyklr_${set} PRIVATE PYKLR_SET=${set} EIGEN_MPL2_ONLY EIGEN_NO_DEBUG)
  target_compile_options(pyklr_${set} PRIVATE ${ARGN})
  target_link_libraries(pyklr_${set} PRIVATE Eigen3::Eigen)
  target_sources(pyklr PRIVATE $<TARGET_OBJECTS:pyklr_${set}>)
endfunction()

# The plainest comes first, because the linker keeps the first copy of a standard template.
add_engine(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT MSVC)
  add_engine(avx2 -mavx2 -mfma)
  add_engine(avx512 -mavx2 -mfma -mavx512f -mavx512dq)
  target_compile_definitions(pyklr PRIVATE PYKLR_X86_BUILDS)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pyklr)
install(TARGETS pyklr EXPORT pyklr)
install(DIRECTORY csrc/include/ TYPE INCLUDE)
install(EXPORT pyklr NAMESPACE pyklr:: FILE pyklrConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pyklrConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pyklrConfigVersion.cmake DESTINATION ${package_folder})
