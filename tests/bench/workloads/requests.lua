-- What wrk asks of both services, in turn. An answer that is no success ends the load, and so the measurement.
local requests, sent = {}, 0

function init()
  local order = '{"lines": [{"id": 3, "count": 2}, {"id": 58, "count": 1}, {"id": 141, "count": 5}]}'
  requests = {
    wrk.format("GET", "/shelves/7"),
    wrk.format("GET", "/search?name=12"),
    wrk.format("POST", "/orders", { ["Content-Type"] = "application/json" }, order),
  }
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status)
  if status >= 400 then os.exit(1) end
end
