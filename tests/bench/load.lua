-- wrk ... URL MODE RUNS [PATH]: requests that go round the runs. Every write changes something.
local mode, runs, path
local sent = 0

function init(args)
    mode, runs, path = args[1], tonumber(args[2]), args[3]
    math.randomseed(os.time())
    sent = math.random(1000000) * runs * 2
end

local function status(n)
    local body = '{"status": "RUNNING", "status_detail": "' .. n .. '"}'
    return wrk.format("POST", "/v1/runs/run-" .. n % runs .. "/status", nil, body)
end

local modes = {
    status = status,
    progress = function(n)
        local body = '{"step": ' .. n .. ', "total_steps": 10000000000, "metrics": {"loss": 0.'
            .. n % 9973 .. ', "lr": 0.0003}}'
        return wrk.format("POST", "/v1/runs/run-" .. n % runs .. "/progress", nil, body)
    end,
    write_then_read = function(n)
        return n % 2 == 0 and status(n / 2) or wrk.format("GET", path)
    end,
    -- These two go round more targets than the cache of whole answers holds.
    one_run = function(n)
        return wrk.format("GET", "/v1/runs/run-" .. n % runs)
    end,
    page = function(n)
        return wrk.format("GET", "/v1/runs?status=" .. string.rep(",", n % 128))
    end,
}

function request()
    sent = sent + 1
    return modes[mode](sent)
end
