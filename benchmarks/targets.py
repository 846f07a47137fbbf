"""Print figures beside their targets, and fail at the end if one was missed."""

import math
import sys


class Targets:
    def __init__(self):
        self.missed = []

    def check(self, what, value, least=-math.inf, most=math.inf):
        met = least <= value <= most
        bounds = [f"{sign} {bound:g}" for sign, bound in ((">=", least), ("<=", most)) if math.isfinite(bound)]
        verdict = f"{' and '.join(bounds)}: {'met' if met else 'MISSED'}" if bounds else ""
        print(f"{what:<62}{value:>9.3g}  {verdict}", flush=True)
        if not met:
            self.missed.append(what)

    def finish(self):
        sys.exit(f"Missed: {'; '.join(self.missed)}" if self.missed else 0)
