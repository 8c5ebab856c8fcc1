"""gevent_server.py SECONDS: a WSGI server on the loopback interface, and its clients."""

import gevent
from gevent import pywsgi, socket
from support import burn, cpu_time, done, ready, seconds_argument


def application(environment, start_response):
    burn(0.001)
    gevent.sleep(0)
    burn(0.001)
    start_response("200 OK", [])
    return [b"ok"]


def client(end):
    while cpu_time() < end:
        with socket.create_connection(server.address) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            while connection.recv(4096):
                pass


def serve(seconds):
    gevent.joinall([gevent.spawn(client, cpu_time() + seconds) for _ in range(4)], raise_error=True)


server = pywsgi.WSGIServer(("127.0.0.1", 0), application, log=None)
server.start()
serve(0.01)
ready()
serve(seconds_argument())
done()
