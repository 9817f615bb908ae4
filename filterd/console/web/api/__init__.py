"""The HTTP API."""

from filterd.console.web.api import background, documents, feedback, history, matches, previews, profiles, tokens

ROUTES = [
    *profiles.ROUTES,
    *history.ROUTES,
    *previews.ROUTES,
    *matches.ROUTES,
    *documents.ROUTES,
    *feedback.ROUTES,
    *background.ROUTES,
    *tokens.ROUTES,
]
