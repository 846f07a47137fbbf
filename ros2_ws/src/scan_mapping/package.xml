<?xml version="1.0"?>
<package format="3">
  <name>scan_mapping</name>
  <version>0.1.0</version>
  <description>Maps and Gaussian splats from RGB-D scans, and a simulator that drives in them.</description>
  <maintainer email="maintainers@scan2nav.invalid">scan2nav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>vln_common</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
