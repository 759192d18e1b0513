"""When a schedule of prefect.yaml falls due. Prefect fires it; this only tells and checks."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from dateutil.rrule import rrulestr
from pydantic import BaseModel, Field, JsonValue, model_validator

_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(BaseModel):
    cron: str | None = None
    day_or: bool = True
    interval: Annotated[timedelta, Field(gt=timedelta())] | None = None
    anchor_date: datetime | None = None
    rrule: str | None = None
    timezone: ZoneInfo | None = None
    active: bool | None = None
    parameters: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if not (self.cron or self.interval or self.rrule):
            raise ValueError("needs `cron`, `interval` or `rrule`")
        try:
            next(self.times_after(datetime.now(UTC)), None)
        except CronSimError as error:
            raise ValueError(
                f"`{self.cron}` is not a cron line ({error}). Two at night is `0 2 * * *`"
            ) from None
        return self

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """With no anchor of its own, an interval counts from `moment`."""
        local = moment.astimezone(self.timezone or UTC)
        if self.cron:
            yield from self._by_cron(_CRON_NAMES.get(self.cron.lower(), self.cron), local)
        elif self.interval:
            anchor = self.anchor_date or local
            anchor = anchor if anchor.tzinfo else anchor.replace(tzinfo=local.tzinfo)
            due = anchor + (local - anchor) // self.interval * self.interval
            while True:
                yield (due := due + self.interval)
        elif self.rrule:
            midnight = local.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
            rule = rrulestr(self.rrule, dtstart=midnight, ignoretz=True)
            for due in rule.xafter(local.replace(tzinfo=None)):
                yield due.replace(tzinfo=local.tzinfo)

    def _by_cron(self, line: str, local: datetime) -> Iterator[datetime]:
        fields = line.split()
        times = CronSim(" ".join(fields[5:] + fields[:5]), local)  # Prefect has seconds last
        times.day_and |= not self.day_or
        return times
