"""Finds out whether a site's readers can follow a link into its repository on GitHub."""

import json
import os
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

GITHUB = "https://github.com"
ASK_S = 10


def is_private(full_name: str, may_ask: bool) -> bool | None:
    """None if it can't be told. A workflow's event says so. Otherwise GitHub is asked, with no login."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        repository = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["repository"]
        if repository["full_name"].lower() == full_name.lower():
            return bool(repository["private"])
    if not may_ask:
        return None
    try:
        with urlopen(Request(f"{GITHUB}/{full_name}", method="HEAD"), timeout=ASK_S):
            return False
    except HTTPError as error:
        error.close()
        return True if error.code == HTTPStatus.NOT_FOUND else None
    except (OSError, HTTPException):
        return None
