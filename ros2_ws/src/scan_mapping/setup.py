from setuptools import setup

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/scan_mapping"]),
        ("share/scan_mapping", ["package.xml"]),
    ]
)
