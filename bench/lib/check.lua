-- For wrk: gives each request an id of its own, and keeps the first reply that lacks the expected text.
local worker, template, id, expected

function setup(thread)
  worker = thread
end

function init(args)
  template, id, expected = args[1], tonumber(args[2]), args[3]
end

function request()
  id = id + 1
  return wrk.format("POST", nil, nil, template:format(id))
end

function response(status, _, body)
  if status >= 300 or not body:find(expected, 1, true) then
    wrong = wrong or (status .. " " .. body)
  end
end

function done(summary)
  local errors = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  print(("result %d %d %d %s"):format(summary.requests, summary.duration, errors, worker:get("wrong") or ""))
end
