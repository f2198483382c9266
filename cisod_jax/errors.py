"""The error that users can mend themselves."""

from collections.abc import Sequence

_MOST_LISTED = 20


class InputError(Exception):
    """Bad files or settings. The command line prints the message alone, without a traceback."""


def refuse_any(heading: str, problems: Sequence[str]) -> None:
    """Raises one InputError that lists `problems`, if there are any."""
    if not problems:
        return
    lines = list(problems[:_MOST_LISTED])
    if len(problems) > _MOST_LISTED:
        lines.append(f"... and {len(problems) - _MOST_LISTED} more")
    raise InputError("\n  ".join([f"{heading}:", *lines]))
