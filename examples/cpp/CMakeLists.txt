cmake_minimum_required(VERSION 3.18)
project(label_chips LANGUAGES CXX)

find_package(pyklr REQUIRED)

add_executable(label_chips label_chips.cpp)
target_link_libraries(label_chips PRIVATE pyklr::pyklr)
