"""R2R-CE and RxR-CE. Positions here have Z up: VLN-CE's (x, y, z) is (x, -z, y), as in Matterport's GLB files."""
