from setuptools import setup

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/vln_common"]),
        ("share/vln_common", ["package.xml"]),
    ]
)
