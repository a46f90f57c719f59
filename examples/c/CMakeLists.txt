cmake_minimum_required(VERSION 3.13)
project(xsieve_examples C CXX)

find_package(Threads REQUIRED)
find_package(xsieve REQUIRED)

add_executable(broker broker.c)
target_link_libraries(broker PRIVATE xsieve::xsieve Threads::Threads)

add_executable(filter filter.c)
target_link_libraries(filter PRIVATE xsieve::xsieve)

add_executable(route_alerts route_alerts.c)
target_link_libraries(route_alerts PRIVATE xsieve::xsieve)

add_executable(filter_batch filter_batch.cpp)
target_compile_features(filter_batch PRIVATE cxx_std_17)
target_link_libraries(filter_batch PRIVATE xsieve::static)
