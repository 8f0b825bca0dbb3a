"""The criteria by which inattentive participants are excluded."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from learnfit_schemas.options import Name, Options


def _get_limit_tag(value: Any) -> str:
    return "<auto>" if value == "auto" else "<number>"


# "auto" is a value, and not an unset field, because a stored spec has every field set.
_Auto = Annotated[Literal["auto"], Tag("<auto>")]
_BY_TAG = Discriminator(_get_limit_tag)
CountLimit = Annotated[Annotated[int, Field(ge=0, le=10**9), Tag("<number>")] | _Auto, _BY_TAG]
RunLimit = Annotated[Annotated[int, Field(ge=1, le=10**9), Tag("<number>")] | _Auto, _BY_TAG]
ShareLimit = Annotated[Annotated[float, Field(gt=0, le=1), Tag("<number>")] | _Auto, _BY_TAG]
TimeLimit = Annotated[Annotated[float, Field(ge=0, le=30), Tag("<number>")] | _Auto, _BY_TAG]


class Screen(Options):
    """Leave out inattentive participants. `auto` is the task's default limit, and null turns one off."""

    max_missed: CountLimit | None = "auto"
    """The most trials without a response."""
    max_missed_in_a_row: CountLimit | None = "auto"
    """The most such trials in a row."""
    max_same_response: RunLimit | None = "auto"
    """The longest run of one response."""
    max_response_share: ShareLimit | None = "auto"
    """The largest share of one response. `auto` applies only while `max_same_response` is `auto` too."""
    min_mean_rt_seconds: TimeLimit | None = "auto"
    """The shortest mean response time, in any one condition."""
    response: Name | None = None
    """The column of responses; by default the task's first choice, or its rating."""
    rt: Name | None = None
    """The column of response times, in seconds or milliseconds; by default `rt`."""
    rt_by: Name | None = None
    """The column within whose levels response times are averaged; by default `condition`, if there is one."""
