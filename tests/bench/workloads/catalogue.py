"""The database of both services."""

import datetime
import sqlite3
from typing import Any

database = sqlite3.connect(":memory:", check_same_thread=False)
database.row_factory = sqlite3.Row
database.execute("create table items (id integer primary key, shelf, name, price, added)")
database.executemany(
    "insert into items values (?, ?, ?, ?, ?)",
    [(n, n % 10, f"item <{n}>", n * 1.5, str(datetime.date.fromordinal(738000 + n))) for n in range(200)],
)


def find(condition: str, value: object) -> list[dict[str, Any]]:
    return [
        dict(row) for row in database.execute(f"select * from items where {condition} order by name", [value])
    ]
