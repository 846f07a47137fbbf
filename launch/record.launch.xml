<!-- Record a bag that `scan2nav adapt` reads, while the robot is walked round by hand. -->
<launch>
  <arg name="output" description="The bag's folder, which must not exist."/>
  <arg name="camera" default="/camera/camera" description="The camera's namespace."/>
  <arg name="image" default="$(var camera)/color/image_raw"/>
  <arg name="depth" default="$(var camera)/depth/image_rect_raw"/>
  <arg name="image_info" default="$(var camera)/color/camera_info"/>
  <arg name="depth_info" default="$(var camera)/depth/camera_info"/>
  <arg name="odom" default="/odom"/>

  <executable output="screen" cmd="ros2 bag record --output $(var output) /tf /tf_static $(var odom)
                                   $(var image) $(var image_info) $(var depth) $(var depth_info)"/>
</launch>
