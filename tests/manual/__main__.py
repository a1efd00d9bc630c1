"""`python -m tests.manual PAGE...` prints what each page's commands really print, and marks what the page has wrong."""

import sys
import tempfile
from pathlib import Path

from tests.manual.transcript import run_page

wrong = 0
for page in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as home:
        for outcome in run_page(page, Path(home).resolve()):
            print(outcome, end="")
            if not outcome.is_as_shown:
                print(f"^^^ {page} shows something else")
                wrong += 1
print(f"\nCommands that differ from what is shown: {wrong}")
sys.exit(1 if wrong else 0)
