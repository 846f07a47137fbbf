"""From a scene to a policy: houses, episodes, training, evaluation and the command line."""

import scan_mapping  # noqa: F401 - it chooses numba's threading layer, which must come before numba is imported.
