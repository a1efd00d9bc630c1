"""The kinds of load. A `LoadKind` decides when each request is sent, and `apply` runs it on the client."""

from benchproof.measure.loads.closed_loop import ClosedLoop
from benchproof.measure.loads.load import LoadKind
from benchproof.measure.loads.open_loop import OpenLoop
from benchproof.measure.loads.sustained import SustainedDecode
from benchproof.record.types import LoadName

LOAD_KINDS: dict[LoadName, LoadKind] = {kind.name: kind for kind in (ClosedLoop(), OpenLoop(), SustainedDecode())}
