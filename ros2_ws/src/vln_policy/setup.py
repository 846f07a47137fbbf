from setuptools import setup

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/vln_policy"]),
        ("share/vln_policy", ["package.xml"]),
    ]
)
