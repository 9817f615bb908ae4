"""The HTTP API."""

from filterd.console.web.api import background, feedback, matches, previews, profiles

ROUTES = [*profiles.ROUTES, *previews.ROUTES, *matches.ROUTES, *feedback.ROUTES, *background.ROUTES]
