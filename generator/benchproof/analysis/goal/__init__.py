"""A spec's `goal`. `race` sets the settings against one another, `sizing` sizes one for a rate, and `recommendation`
words the outcome. The stopping rule reads the same race, so what a run drops and what a page says can't part."""
