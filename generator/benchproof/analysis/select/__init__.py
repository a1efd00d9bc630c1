"""Which results count: the runs that a report shows, those that it borrows or follows, its history and its attempts."""
