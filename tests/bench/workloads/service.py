"""service.py FD: Flask under gunicorn, with one worker on that listening socket, serving JSON and pages."""

import statistics
import sys
from typing import Any

import flask
from catalogue import find
from gunicorn.app.wsgiapp import run
from progress import count_round

application = flask.Flask(__name__)
application.secret_key = "for the benchmark"
PAGE = application.jinja_env.from_string(
    """<h1>{{ request.args.name | title }}</h1>
    {% for item in items | sort(attribute="price") %}
    <a href="{{ url_for('shelf', number=item.shelf) }}">{{ item.name }}</a> {{ "%.2f" | format(item.price) }}
    {% endfor %}"""
)


def shelf(number: int) -> Any:
    return flask.jsonify(find("shelf = ?", number))


def search() -> Any:
    flask.session["searched"] = flask.request.args["name"]
    return flask.render_template(PAGE, items=find("name like ?", f"%{flask.request.args['name']}%"))


def order() -> Any:
    prices = [
        find("id = ?", line["id"])[0]["price"] * line["count"] for line in flask.request.get_json()["lines"]
    ]
    return {"total": sum(prices), "usual": statistics.mean(prices)}, 201


application.add_url_rule("/shelves/<int:number>", view_func=shelf)
application.add_url_rule("/search", view_func=search)
application.add_url_rule("/orders", view_func=order, methods=["POST"])
application.before_request(count_round)

if __name__ == "__main__":
    sys.argv[1:] = ["--bind", "fd://" + sys.argv[1], "service:application"]
    run()
