"""How long a reply takes. A run sizes an open round by it, and the analysis judges that round's length by it."""

import numpy as np
from numpy.typing import ArrayLike


def unqueued_reply_us(decodes_us: ArrayLike, ttfts_us: ArrayLike) -> float:
    """A typical reply that did not have to wait: the median time for its tokens, after a short time to the first."""
    return float(np.median(np.asarray(decodes_us)) + np.percentile(np.asarray(ttfts_us), 10))
