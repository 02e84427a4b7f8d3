from datetime import datetime, timedelta

SATURDAY = "2026-10-17T12:00+08:00"  # every market is closed, and Friday's bars are due


class Clock:
    def __init__(self, now=SATURDAY):
        self.set(now)

    def __call__(self):
        return self.now

    def set(self, now):
        self.now = datetime.fromisoformat(now)

    def advance(self, **duration):
        self.now += timedelta(**duration)
