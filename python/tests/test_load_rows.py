"""Which rows count, for whom, and how the summary accounts for the others."""

import random
from collections import defaultdict
from pathlib import Path

import pytest
from conftest import Command
from loading import IN_EMPTY_FOLDER, loaded, names, refusal
from servers import Server

from bitmill import Bitmill
from bitmill.load import job, load, rows

pytestmark = IN_EMPTY_FOLDER

SHOP = """Orders of June
user,at,country,qty,price,cost,code
1,2024-06-01,br,10,0.40,9,007
2,2024-06-01,,9,10,9,7
,2024-06-01,jp,1,5,6,C7
4,,jp,1,0,0,7
,,,,,,
5,2024-06-02,jp,-1,NULL,1,C8
"""


def test_every_row_is_in_the_summary(command: Command, mill: Bitmill, server: Server) -> None:
    Path("shop.csv").write_text(SHOP)
    line = "load shop.csv --id user --time at --key buy:%F --key 'in:<country>' --where 'qty > 0'"
    notes = [
        "Left out 1 row by --where",
        "Left out 2 rows with no id or time",
        "Left out 1 blank row",
        "Left out 1 line above the header",
        "Skipped 'in:<country>' for 1 row with an empty column",
    ]
    assert "row 2 below the header: country is empty" in command(line).stderr
    for more in ("", "--dict users"):
        assert command(f"{line} --skip-empty --dry-run {more}").stdout.splitlines() == [
            "Would load 2 rows into 2 keys: 'buy:2024-06-01' to 'in:br'",
            *notes,
            "Nothing was written. The keys are:",
            "  buy:2024-06-01",
            "  in:br",
        ]
    assert server.run("DBSIZE") == 0

    result = command(f"{line} --skip-empty")
    assert (result.stdout.splitlines()[1:], result.stderr) == (notes, "")
    assert mill.members("OR", "buy:2024-06-01").ids == [1, 2]
    assert mill.members("OR", "in:br").ids == [1]


def test_skipping_empty_cells_hides_no_bad_ones(mill: Bitmill) -> None:
    for row, fault in (("x,2024-06-01", "user 'x'"), ("1,soon", "at 'soon'")):
        assert fault in refusal(mill, f"user,at\n{row}\n", key="%F", skip_empty=True)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("qty > 9", [1]),
        ("price = 0", [4]),
        ("price NOT IN (0, 10)", [1]),
        ("trim(qty) NOT IN (-1, 9) AND trim(price) != 0", [1]),
        ("trim(qty) != -1 AND trim(price) IS NOT DISTINCT FROM 0", [4]),
        ("trim(qty) != -1 AND nullif(trim(price), 0) IS NULL", [4]),
        ("greatest(qty, cost) = 10", [1]),
        ("price > cost", [2]),
        ("trunc(qty / 2) = 4", [2]),
        ("qty * price BETWEEN 1 AND 5", [1]),
        ("abs(qty) = 1 AND price IS NOT NULL", [4, 5]),
        ("code = '7'", [2, 4]),
        ("code NOT LIKE 'C%' AND code = 7", [1, 2, 4]),
        ("'é' != COUNTRY AND \"at\" >= '2024-06-02' -- a comment", [5]),
        ('"at"::DATE < current_date AND list_filter([1], lambda x: x = user) != []', [1]),
        ("user IN (SELECT n::VARCHAR FROM range(3) AS t(n))", [1, 2]),
    ],
)
def test_text_is_a_number_where_it_is_used_as_one(
    mill: Bitmill, where: str, expected: list[int]
) -> None:
    assert loaded(mill, SHOP, key="k", time=None, skip_empty=True, where=where) == {"k": expected}


def test_anonymous_visits_count_for_their_account(command: Command, mill: Bitmill) -> None:
    Path("before.csv").write_text("user,visitor,event\n,a,see\n,shared,see\n,lone,see\n")
    Path("after.csv").write_text(
        "user,visitor,event\nada,a,buy\nbob,shared,buy\ncy,shared,buy\ndi,NULL,buy\n"
    )
    result = command("load before.csv after.csv --id user --id visitor --key <event> --dict users")
    assert result.stdout.splitlines()[1:] == [
        "Linked 1 id to an account",
        "Kept 1 id apart, as seen with two or more accounts",
    ]
    assert names(mill, "see") == {"ada", "shared", "lone"}
    assert names(mill, "buy") == {"ada", "bob", "cy", "di"}
    assert mill.ids("users", ["ada", "a"]) == [0, None]


def test_an_account_with_the_visitors_own_id_is_one_of_its_accounts(mill: Bitmill) -> None:
    content = "user,visitor,event\n7,7,buy\n8,7,buy\n,7,see\n9,9,buy\n"
    Path("events.csv").write_text(content)
    done = load(mill, "events.csv", id=["user", "visitor"], key="<event>")
    assert (done.linked, done.unlinked, mill.members("OR", "see").ids) == (0, 1, [7])


@pytest.mark.parametrize("where", ["a < b", "a * a * a * b > 0"])
def test_nan_is_empty_among_floats(mill: Bitmill, where: str) -> None:
    content = "user,a,b\n1,1e-10,NaN\n2,1e-10,2e-10\n"
    assert loaded(mill, content, key="k", time=None, where=where) == {"k": [2]}


def test_a_long_id_stays_exact_beside_a_long_fraction(mill: Bitmill) -> None:
    content = f"user,price\n{2**53},0.30000000000000004\n{2**53 + 1},0.30000000000000004\n"
    where = "user % 2 = 1 AND price > 0"
    assert loaded(mill, content, key="k", time=None, where=where) == {"k": [2**53 + 1]}


def test_sql_that_cannot_be_followed(mill: Bitmill) -> None:
    options = {"key": "k", "time": None}
    assert "write trunc(a / b)" in refusal(mill, SHOP, **options, where="qty // 2 = 4")
    assert "is not UTF-8" in refusal(mill, SHOP, **options, where="country = 'caf\udce9'")


def test_links_pass_through_three_columns(mill: Bitmill) -> None:
    options = {"id": ["user", "cookie", "device"], "key": "<event>", "time": None}
    content = "user,cookie,device,event\n,,300,a\n,20,300,b\n1,20,,c\n,21,301,d\n,,301,e\n"
    assert "and the row has no other id" in refusal(mill, content + ",,,f\n", **options)
    assert "cookie 'x' is not a number" in refusal(mill, content + "1,x,,f\n", **options)
    assert loaded(mill, content, **options) == {"a": [1], "b": [1], "c": [1], "d": [21], "e": [21]}


def test_several_keys_match_a_model(mill: Bitmill, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(rows, "_BATCH_ROWS", 500)
    monkeypatch.setattr(job, "_CHUNK_BYTES", 40_000)
    chance, model, lines = random.Random(2), defaultdict(set), ["user,at,a,b"]
    for _ in range(1500):
        user, a, b = chance.randrange(50), chance.choice(["x", "y", ""]), chance.randrange(9)
        year, minute = chance.choice([1969, 2024]), chance.randrange(3)
        lines.append(f"{user},{year}-06-01 23:5{minute},{a},{b}")
        model[f"m:{year}:235{minute}:{b}"].add(user)
        for key in [f"d:{year}-06-01:{a}", f"{a}:{b}"] if a else []:
            model[key].add(user)
    Path("events.csv").write_text("\n".join(lines))
    keys = ["m:%Y:%H%M:<b>", "d:%F:<a>", "<a>:<b>"]
    done = load(mill, "events.csv", id="user", time="at", key=keys, skip_empty=True)
    assert {key: set(mill.iter_members("OR", key)) for key in done.keys} == model
