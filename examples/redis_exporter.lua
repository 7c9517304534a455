#!lua flags=no-writes,allow-stale
-- Gives redis_exporter the numbers of INFO bitmill, which its own INFO ALL leaves out.
-- Usage: redis_exporter --script redis_exporter.lua
-- Each becomes redis_script_values{key="bitmill_..."}. bitmill_loaded is 0 without the module.

local switches = { yes = "1", no = "0" }
local metrics = {}
for name, text in redis.call("INFO", "bitmill"):gmatch("(bitmill_[%w_]+):([^\r\n]*)") do
  local value = switches[text] or text
  if tonumber(value) then
    table.insert(metrics, name)
    table.insert(metrics, value)
  end
end

local is_loaded = #metrics > 0
table.insert(metrics, "bitmill_loaded")
table.insert(metrics, is_loaded and "1" or "0")
return metrics
