# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's record of the values that it staged on one BMC, for when that BMC cannot tell them."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from ...module_utils.errors import EpycError
from .. import stored
from ..host_file import write_text
from ..settings.resolve import Settings

_FORM = {"attributes": stored.Each(lambda value: isinstance(value, (str, int))), "absent_means_empty": bool}


class Recorded(NamedTuple):
    attributes: dict[str, Any]
    # Whether this BMC was seen to lack its pending resource while that is empty, and to show it otherwise.
    absent_means_empty: bool


class Record:
    """A file that exists only while something waits for a reboot."""

    def __init__(self, settings: Settings, origin: str) -> None:
        name = "_".join(filter(None, (urlsplit(origin).netloc, settings["bmc_system"]))).lower()
        folder = Path(os.path.expanduser(settings["bios_record_dir"])).absolute()
        self.path = folder / f"{quote(name, safe='')}.json"

    def read(self) -> Recorded:
        if not os.path.exists(self.path):
            return Recorded({}, False)
        try:
            data = json.loads(self.path.read_bytes())
            stored.check(data, _FORM)
        except (OSError, ValueError, RecursionError, stored.Damaged) as error:
            raise EpycError(
                f"{self.path}, the record of staged BIOS values, cannot be read ({str(error).strip()}); "
                "delete it and run the playbook bios again"
            ) from None
        return Recorded(data["attributes"], data["absent_means_empty"])

    def write(self, recorded: Recorded) -> None:
        if recorded.attributes:
            write_text(self.path, json.dumps(recorded._asdict(), indent=1, sort_keys=True) + "\n")
        elif os.path.exists(self.path):
            self.path.unlink(missing_ok=True)
