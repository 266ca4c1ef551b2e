add_executable(floor_poller peers/floor.c)
target_link_libraries(floor_poller PRIVATE common)

add_executable(month month.c)
target_link_libraries(month PRIVATE coordinator m)
