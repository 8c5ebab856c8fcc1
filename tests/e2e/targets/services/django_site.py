import asyncio
import time

import work
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path, re_path

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="test", ALLOWED_HOSTS=["127.0.0.1"], MIDDLEWARE=[f"{__name__}.audit"]
)


def audit(get_response):
    """It is synchronous, so under ASGI what lies inside it runs in a task that no other waits for."""

    def middleware(request):
        response = get_response(request)
        if request.path.startswith("/audited/"):
            work.audit()
        return response

    return middleware


def view(function):
    return lambda request, **arguments: HttpResponse(function())


def order(request, id):
    return HttpResponse(work.read() if request.method == "GET" else work.write())


async def children(request):
    return HttpResponse(await asyncio.gather(work.later(work.child), work.in_thread(work.thread)))


def stream(request):
    def chunks():
        time.sleep(0.002)  # a pool's thread has no label until its task has had the GIL and begun to wait
        yield work.stream()

    return StreamingHttpResponse(chunks())


urlpatterns = [
    path("orders/<int:id>", order),
    path("children", children),
    path("stream", stream),
    path("any", view(work.odd_method)),
    path("wait", view(work.wait)),
    path("audited/<int:id>", view(str)),
    path("v1/", include([re_path(r"^users/(?P<name>\w+)$", view(work.prefixed))])),
]
wsgi, asgi = get_wsgi_application(), get_asgi_application()
