cmake_minimum_required(VERSION 3.18)
project(simwire LANGUAGES CXX)

# Debian: apt install cppzmq-dev libmsgpack-cxx-dev
find_path(CPPZMQ_INCLUDE_DIR zmq.hpp REQUIRED)
find_path(MSGPACK_CXX_INCLUDE_DIR msgpack.hpp REQUIRED)
find_library(ZMQ_LIBRARY zmq REQUIRED)

add_library(simwire INTERFACE)
add_library(simwire::simwire ALIAS simwire)
target_compile_features(simwire INTERFACE cxx_std_17)
target_compile_definitions(simwire INTERFACE MSGPACK_NO_BOOST)
target_include_directories(simwire INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(simwire SYSTEM INTERFACE ${CPPZMQ_INCLUDE_DIR} ${MSGPACK_CXX_INCLUDE_DIR})
target_link_libraries(simwire INTERFACE ${ZMQ_LIBRARY})

add_executable(simwire_example example.cpp)
target_link_libraries(simwire_example PRIVATE simwire::simwire)
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set_target_properties(simwire_example PROPERTIES EXCLUDE_FROM_ALL TRUE)
endif()
