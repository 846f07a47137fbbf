cmake_minimum_required(VERSION 3.16)
project(scan2nav_bringup NONE)

find_package(ament_cmake REQUIRED)

install(DIRECTORY ./ DESTINATION share/${PROJECT_NAME}/launch FILES_MATCHING PATTERN "*.launch.xml" PATTERN config EXCLUDE)
install(DIRECTORY config DESTINATION share/${PROJECT_NAME})

ament_package()
