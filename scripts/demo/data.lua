-- A made-up quarter of a small shop. All but the amounts is written with stock SETBIT.
math.randomseed(6)

-- From Monday, April 1 to Sunday, June 30.
local dates = {}
for month, length in ipairs({30, 31, 30}) do
  for day = 1, length do
    table.insert(dates, string.format('2024-%02d-%02d', month + 3, day))
  end
end

local function mark(kind, name, user)
  redis.call('SETBIT', kind .. ':' .. name, user, 1)
end

-- The first in a list are the commonest.
local function one_of(list)
  return 1 + math.floor(#list * math.random() ^ 1.6)
end

local countries, loyalty = {'us', 'in', 'br', 'de', 'jp', 'ng'}, {1, 0.55, 0.8, 1.35, 1.9, 0.4}
local platforms = {'android', 'ios', 'web'}
-- One variant of the checkout sells more, and the other makes no difference.
local arms, checkout = {'control', 'one-page', 'wallet'}, {0.3, 0.34, 0.3}
local USERS, EARLIER = 56000, 8000

for user = 0, USERS - 1 do
  local country, arm, keenness = one_of(countries), math.random(#arms), math.random() ^ 2
  mark('country', countries[country], user)
  mark('platform', platforms[one_of(platforms)], user)
  mark('plan', math.random() < keenness / 2 and 'premium' or 'free', user)
  mark('experiment:checkout', arms[arm], user)

  -- Some signed up before April, and sign-ups quicken through the quarter.
  local joined = 0
  if user >= EARLIER then
    joined = 1 + math.floor(#dates * ((user - EARLIER) / (USERS - EARLIER)) ^ 0.75)
    mark('signup', dates[joined], user)
  end
  -- Later users stay longer, as they would with a product that improves.
  local habit = joined > 0 and 5 + joined / 10 or 90
  local stays = loyalty[country] * habit * (math.random() ^ -1.5 - 0.9)
  for day = math.max(joined, 1), math.min(joined + stays, #dates) do
    local novelty = joined > 0 and 0.5 ^ ((day - joined) / 2) or 0
    local weekday = (day - 1) % 7 < 5 and 1 or 0.75
    if day == joined or math.random() < (0.05 + keenness * 0.75 + novelty * 0.5) * weekday then
      mark('active', dates[day], user)
      if math.random() < 0.12 then
        mark('cart', dates[day], user)
        if math.random() < checkout[arm] then
          local amount = string.format('%.2f', 4 + 22 * (math.random() ^ -0.45 - 0.8))
          redis.call('BM.NUMINCRBY', 'purchase:' .. dates[day], 'DECIMALS', 2, user, amount)
        end
      end
    end
  end
end

-- One user's own key for a month, in which the offset is the day.
for _, day in ipairs({3, 4, 5, 7, 10, 11, 12, 13, 14, 15, 16, 20, 24, 25, 27, 28, 29, 30}) do
  redis.call('SETBIT', 'sign:1001:202406', day - 1, 1)
end
