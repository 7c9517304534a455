-- A made-up month of a small product, written with stock SETBIT alone.
math.randomseed(6)

local function mark(event, day, user)
  redis.call('SETBIT', string.format('%s:2024-06-%02d', event, day), user, 1)
end

for user = 0, 39999 do
  -- Half signed up before June, and sign-ups quicken through the month.
  local joined = user < 20000 and 0 or 1 + math.floor(30 * ((user - 20000) / 20000) ^ 0.8)
  local keenness = math.random() ^ 2
  if joined > 0 then
    mark('signup', joined, user)
    mark('active', joined, user)
  end
  if math.random() < keenness / 2 then
    redis.call('SETBIT', 'plan:premium', user, 1)
  end
  for day = joined + 1, 30 do
    local novelty = joined > 0 and 0.5 ^ ((day - joined) / 2) or 0
    local weekday = (day - 1) % 7 < 2 and 0.7 or 1
    if math.random() < (keenness * 0.8 + novelty * 0.7) * weekday then
      mark('active', day, user)
    end
  end
end

-- Each user has one country, and the first in the list are the commonest.
local countries = {'us', 'in', 'br', 'de', 'jp', 'ng'}
for user = 0, 39999 do
  local country = countries[1 + math.floor(#countries * math.random() ^ 1.6)]
  redis.call('SETBIT', 'country:' .. country, user, 1)
end

-- One user's own key for the month, in which the offset is the day.
for _, day in ipairs({3, 4, 5, 7, 10, 11, 12, 13, 14, 15, 16, 20, 24, 25, 27, 28, 29, 30}) do
  redis.call('SETBIT', 'sign:1001:202406', day - 1, 1)
end
