cmake_minimum_required(VERSION 3.16)
project(scan2nav_bringup NONE)

find_package(ament_cmake REQUIRED)

install(FILES sim.launch.xml DESTINATION share/${PROJECT_NAME}/launch)

ament_package()
