<!-- A Unitree Go2 and its camera. It also takes every argument of base.launch.xml. -->
<launch>
  <arg name="policy" description="A run's folder, or a server's ws:// or wss:// address."/>
  <arg name="interface" default="" description="The network interface that is cabled to the robot. Required."/>
  <arg name="domain" default="0" description="The robot's DDS domain."/>
  <arg name="camera" default="realsense" description="realsense, go2, or none where another driver runs."/>
  <arg name="calibration" default="" description="For camera:=go2, a camera_calibration YAML file."/>
  <arg name="publish_tf" default="true"/>
  <arg name="base_height_m" default="0.32"/>

  <include file="$(dirname)/base.launch.xml">
    <arg name="policy" value="$(var policy)"/>
  </include>
  <node pkg="go2_bridge" exec="bridge" namespace="$(var namespace)" output="screen">
    <env name="OMP_NUM_THREADS" value="1"/>
    <param name="interface" value="$(var interface)" type="str"/>
    <param name="domain" value="$(var domain)"/>
    <param name="publish_tf" value="$(var publish_tf)"/>
    <param name="odom_frame" value="$(var odom_frame)" type="str"/>
    <param name="base_frame" value="$(var base_frame)" type="str"/>
  </node>
  <node pkg="go2_bridge" exec="camera" namespace="$(var namespace)" output="screen"
        unless="$(eval &quot;'$(var camera)' == 'none'&quot;)">
    <env name="OMP_NUM_THREADS" value="1"/>
    <param name="source" value="$(var camera)" type="str"/>
    <param name="interface" value="$(var interface)" type="str"/>
    <param name="domain" value="$(var domain)"/>
    <param name="calibration" value="$(var calibration)" type="str"/>
    <param name="publish_tf" value="$(var publish_tf)"/>
  </node>
</launch>
