"""What every scan2nav package shares: cameras, robot profiles, planar geometry, files and image messages."""
