"""The HTTP API."""

from filterd.console.web.api import background, documents, feedback, matches, previews, profiles, tokens

ROUTES = [
    *profiles.ROUTES,
    *previews.ROUTES,
    *matches.ROUTES,
    *documents.ROUTES,
    *feedback.ROUTES,
    *background.ROUTES,
    *tokens.ROUTES,
]
