"""The page model: each module gathers what one template shows, so that templates do no arithmetic."""
