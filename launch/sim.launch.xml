<launch>
  <arg name="policy" description="A run's folder."/>
  <arg name="world" default="$(var policy)" description="A run's folder, for its twin, or a GLB file."/>
  <arg name="start" default="auto" description="'x y yaw' in metres and radians, or auto for the most open spot."/>
  <!-- A namespace of its own keeps the simulation's commands from a real robot's /cmd_vel. -->
  <arg name="namespace" default="sim"/>

  <node pkg="scan_mapping" exec="simulator" namespace="$(var namespace)" output="screen">
    <param name="world" value="$(var world)" type="str"/>
    <param name="start" value="$(var start)" type="str"/>
  </node>
  <node pkg="vln_policy" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
  </node>
</launch>
