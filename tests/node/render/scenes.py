"""A scene with what LIBERO's have and Meta-World's lack, and no file to load."""

KITCHEN = """
<mujoco>
  <statistic extent="3"/>
  <visual><quality numslices="64" numstacks="48"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".9 .8 1" rgb2=".1 .3 .4" mark="cross" markrgb="1 0 0" width="64"/>
    <texture name="odd" type="2d" builtin="checker" rgb1=".9 .3 .2" rgb2=".2 .6 .9" width="255" height="127"/>
    <texture name="cube" type="cube" builtin="gradient" rgb1="1 .2 0" rgb2="0 .4 1" mark="cross" width="64"/>
    <material name="tiles" texture="odd" texrepeat="9 9"/>
    <material name="label" texture="odd" texrepeat="5 5"/>
    <material name="steel" texture="cube"/>
    <material name="stove" rgba=".3 .3 .3 1" reflectance=".6"/>
    <mesh name="carton" vertex="0 0 0  .4 0 0  0 .4 0  0 0 .5" texcoord="0 0  1.7 0  0 1  .6 -.8"
          face="0 2 1  0 1 3  0 3 2  1 2 3"/>
  </asset>
  <worldbody>
    <light pos=".5 -.5 2" dir="0 .2 -1" cutoff="35" exponent="7" attenuation=".6 .1 .05"
           ambient=".1 0 0" castshadow="false"/>
    <camera name="fixed" pos="0 -1.9 .8" euler="78 0 0"/>
    <geom type="plane" size="1.5 1.2 .1" material="tiles"/>
    <geom type="box" size=".25 .2 .02" pos="0 -.4 .02" material="stove"/>
    <geom type="mesh" mesh="carton" pos="-.7 -.2 .05" euler="0 0 -100" material="label"/>
    <site size=".3" pos="0 -.5 .4" rgba="0 1 0 -.5"/>
    <body pos="0 -.2 .4">
      <joint type="slide" axis="1 0 0"/>
      <geom type="capsule" size=".08 .2" euler="20 40 0" material="steel"/>
      <camera name="wrist" pos="0 -.9 .2" euler="75 0 0" fovy="75"/>
    </body>
    <body pos=".5 .1 .2"><joint type="slide" axis="0 1 0"/><geom size=".2" rgba="1 1 1 1"/></body>
    <body pos="-.2 .1 .3"><joint type="slide" axis="0 0 1"/><geom type="capsule" size=".1 .1" material="label"/></body>
  </worldbody>
</mujoco>
"""
