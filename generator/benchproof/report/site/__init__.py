"""All of a project's reports as one site: rendering, building, previewing, publishing and reproducing it."""
