"""Five weeks of a small shop, with something for every report to show."""

import random
from collections import defaultdict
from datetime import date, timedelta

from bitmill import Bitmill

USERS, DAYS = 700, 35


def fill(mill: Bitmill, prefix: str = "") -> dict[str, set[int]]:
    """Gives each key's members, by its name without the prefix."""
    chance = random.Random(1)
    sets, sums = defaultdict[str, set[int]](set), defaultdict[str, dict[int, str]](dict)
    for user in range(USERS):
        sets[f"country:{chance.choice(['br', 'jp', 'us'])}"].add(user)
        sets[f"exp:{chance.choice('ab')}"].add(user)
        sets["premium" if user % 3 else "free"].add(user)
        joined = user * DAYS // USERS
        for day in range(joined, DAYS):
            name = date(2024, 6, 3) + timedelta(day)
            if day == joined:
                sets[f"signup:{name}"].add(user)
            if day == joined or chance.random() < 0.15:
                sets[f"active:{name}"].add(user)
                if chance.random() < 0.2:
                    sums[f"buy:{name}"][user] = f"{chance.uniform(1, 80):.2f}"
    for key, ids in sets.items():
        mill.add(prefix + key, ids)
    for key, amounts in sums.items():
        mill.number_set(prefix + key, amounts, decimals=2)
    return sets | {key: set(amounts) for key, amounts in sums.items()}
