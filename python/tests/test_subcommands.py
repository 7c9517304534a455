"""The subcommands that store, those on numbers, and the shape of a long histogram."""

from conftest import Command
from servers import Server
from test_reports import cells


def test_store_warns_of_a_missing_source_but_not_of_its_destination(
    server: Server, command: Command
) -> None:
    server.run("BM.ADD", "paid", 1, 2)
    stored = command("""store kept EX 100 '"paid" & ~"stuff"'""")
    assert (stored.stdout, server.run("BM.COUNT", "OR", "kept")) == ("2\n", 2)
    assert stored.stderr == "Warning: key 'stuff' does not exist, and counts as empty\n"
    assert command("store kept OR 'payd:[1..3]'").exit_code == 1
    assert server.run("TTL", "kept") > 0


def test_numbers_keep_their_places(server: Server, command: Command) -> None:
    server.run("BM.NUMSET", "spent:2024-06-01", "DECIMALS", 2, 1, "1200.50", 2, "3")
    server.run("BM.NUMSET", "spent:2024-06-02", "DECIMALS", 2, 1, "-0.5")
    days = "spent:[2024-06-01..2024-06-02]"
    assert cells(command(f"numseries day {days}").stdout)[1:] == [
        ["2024-06-01", "2", "1,203.50"],
        ["2024-06-02", "1", "-0.50"],
    ]
    assert command(f"numtop 1 'sum(a)' {days} --format csv").stdout == "id,number\n1,1200.00\n"
    assert cells(command(f"numstats 'sum(a)' {days}").stdout)[1][:2] == ["2", "1,203.00"]
    assert cells(command(f"retention SUM KEYS {days} {days}").stdout)[1][2:] == ["601.75", "-0.25"]
    server.run("BM.NUMSET", "score", 12345, 6789)
    assert cells(command("numtop 1 a score").stdout)[1] == ["12345", "6,789"]
    assert command(f"numstore total 'sum(a)' {days}").stdout == "2\n"


def test_a_histogram_of_a_year_has_few_empty_rows(server: Server, command: Command) -> None:
    for day in range(1, 4):
        server.run("BM.ADD", f"day:{day}", 1, day + 1)
    rows = cells(command("histogram KEYS day:[1..365]").stdout)[1:]
    assert [row[:2] for row in rows] == [["1", "3"], ["2", "0"], ["3", "1"], ["4-365", "0"]]


def test_a_late_url_is_told_where_it_goes(server: Server, command: Command) -> None:
    for line in ("ls", "report trend buy"):
        assert "--url goes before the subcommand" in command(f"{line} --url {server.url}").stderr
