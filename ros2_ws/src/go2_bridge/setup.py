from setuptools import setup

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/go2_bridge"]),
        ("share/go2_bridge", ["package.xml"]),
    ]
)
