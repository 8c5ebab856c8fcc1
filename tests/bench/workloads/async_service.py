"""async_service.py FD KIND: FastAPI under uvicorn on that socket. The KIND "layered" has a middleware."""

import asyncio
import datetime
import sys
from typing import Any

import uvicorn
from catalogue import find
from fastapi import Depends, FastAPI, Header
from progress import count_round
from pydantic import BaseModel


class Item(BaseModel):
    id: int
    name: str
    price: float
    added: datetime.date


class Line(BaseModel):
    id: int
    count: int


class Order(BaseModel):
    lines: list[Line]


async def count_request(host: str = Header()) -> None:
    count_round()


async def shelf(number: int) -> Any:
    return find("shelf = ?", number)


async def search(name: str, limit: int = 20) -> Any:
    return {"found": find("name like ?", f"%{name}%")[:limit], "at": datetime.datetime.now()}


async def price(line: Line) -> Any:
    await asyncio.sleep(0)
    return find("id = ?", line.id)[0]["price"] * line.count


async def order(order: Order) -> Any:
    return {"total": sum(await asyncio.gather(*map(price, order.lines)))}


async def pass_on(request: Any, call_next: Any) -> Any:
    return await call_next(request)


app = FastAPI(dependencies=[Depends(count_request)])
app.add_api_route("/shelves/{number}", shelf, response_model=list[Item])
app.add_api_route("/search", search)
app.add_api_route("/orders", order, methods=["POST"], status_code=201)
if sys.argv[2] == "layered":
    app.middleware("http")(pass_on)
uvicorn.run(app, fd=int(sys.argv[1]), log_level="error")
