"""A WSGI application that spins for each request."""

from spin import outer


def application(environ, start_response):
    outer(0.3)
    start_response("200 OK", [("Content-Length", "0")])
    return []
