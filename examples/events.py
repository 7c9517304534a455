"""Prints a CSV file of made-up sign-ups, visits and purchases, for trying `bitmill load`.

python3 examples/events.py > events.csv
"""

import random
from datetime import datetime, timedelta

START, DAYS, USERS = datetime(2024, 4, 1), 91, 20_000
COUNTRIES = ["br", "br", "br", "de", "de", "jp", "us"]


def show(user: int, day: int, event: str, amount: str = "") -> None:
    time = START + timedelta(days=day, seconds=random.randrange(86_400))
    print(user, time, event, COUNTRIES[user % len(COUNTRIES)], amount, sep=",")


random.seed(1)
print("user,time,event,country,amount")
for user in range(USERS):
    joined = user * DAYS // USERS
    # Later cohorts stay longer, as they would with a product that improves.
    stays = int(random.paretovariate(0.5) * (2 + joined / 25))
    show(user, joined, "signup")
    for day in range(joined, min(joined + stays, DAYS)):
        if day == joined or random.random() < 0.3:
            show(user, day, "visit")
            if random.random() < 0.08:
                show(user, day, "buy", f"{random.lognormvariate(3, 0.8):.2f}")
