"""From a capture to a scene (map, splat, places), and the worlds that a simulated robot drives in."""

import os

# Left alone, numba first tries the TBB that Open3D has loaded, finds it too old, and warns.
os.environ.setdefault("NUMBA_THREADING_LAYER_PRIORITY", "omp workqueue tbb")
