cmake_minimum_required(VERSION 3.18)
project(host LANGUAGES CXX)

find_package(pyklr REQUIRED)
find_package(Threads REQUIRED)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE pyklr::pyklr Threads::Threads)
