<?xml version="1.0"?>
<package format="3">
  <name>go2_bridge</name>
  <version>0.1.0</version>
  <description>The package for the Unitree Go2 and camera nodes. It has none yet.</description>
  <maintainer email="maintainers@scan2nav.invalid">scan2nav maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>vln_common</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
