"""What training adds to the twin, so that the policy also works outside it."""
