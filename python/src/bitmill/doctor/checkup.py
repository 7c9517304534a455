"""The checks on a deployment's servers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..text import quoted
from ..urls import Address
from .finding import Finding
from .ids import check_ids
from .keys import Survey
from .nodes import Node, discover


@dataclass(frozen=True)
class Checkup:
    """`versions` has the module's version on each node that answered. Problems come first."""

    versions: dict[str, str | None]
    keys: int
    findings: list[Finding]


def examine(
    url: str, dictionary: str | None = None, keys: Sequence[str] = (), shards: int | None = None
) -> Checkup:
    """With a `dictionary`, also checks that it gave every id in the keys that match `keys`."""
    if (dictionary is None) != (not keys):
        raise ValueError("give a dictionary together with patterns of the keys that hold its ids")
    nodes = discover(url)
    surveys = [survey for node in _holders(nodes) for survey in _surveys(node)]
    has_dictionary = any(survey.dictionaries for survey in surveys)
    findings = [
        *_module_findings(nodes),
        *(finding for node in nodes for finding in _policy_findings(node, has_dictionary)),
        *(finding for survey in surveys for finding in _ttl_findings(survey)),
        *(finding for survey in surveys for finding in survey.findings),
    ]
    if dictionary is not None and (holders := _holders(nodes)):
        database = Address.parse(url).settings.get("db", 0)
        patterns = [keys] if isinstance(keys, str) else keys
        findings += check_ids(holders, database, dictionary, patterns, shards)
    return Checkup(
        {node.name: node.version for node in nodes if node.info},
        sum(survey.keys for survey in surveys),
        sorted(findings, key=lambda finding: not finding.is_problem),
    )


def _holders(nodes: list[Node]) -> list[Node]:
    """Nodes that have each key once between them, and the module to read it with."""
    able = [node for node in nodes if node.version]
    primaries = [node for node in able if not node.is_replica]
    return primaries if primaries or nodes[0].info.get("cluster_enabled") else able[:1]


def _surveys(node: Node) -> Iterator[Survey]:
    for database in node.databases:
        survey = Survey(f"{node.name}/{database}" if database else node.name)
        with node.connect(database) as server:
            survey.walk(server)
        yield survey


def _module_findings(nodes: list[Node]) -> Iterator[Finding]:
    usual = next((node for node in nodes if node.version), nodes[0])
    for node in nodes:
        if node.error:
            remedy = "check that it is up, or run the doctor from where it can be reached"
            yield Finding("node", True, node.name, f"it was not checked: {node.error}", remedy)
        elif not node.version:
            message = (
                "this replica does not have bitmill, so it drops the module's writes"
                if node.is_replica
                else "this server does not have bitmill, so its keys were not checked"
            )
            remedy = "load the module, and keep a loadmodule line for it"
            remedy += "; then have the replica copy its primary afresh" * node.is_replica
            yield Finding("module", True, node.name, message, remedy)
        elif node.version != usual.version:
            message = f"it has bitmill {node.version}, but {usual.name} has {usual.version}"
            remedy = "bring all to one version, replicas first"
            yield Finding("version", True, node.name, message, remedy)


def _policy_findings(node: Node, has_dictionary: bool) -> Iterator[Finding]:
    policy = node.info.get("maxmemory_policy", "")
    if policy.startswith("allkeys"):
        is_limited = node.info["maxmemory"] > 0
        message = (
            f"maxmemory-policy {policy} can evict a dictionary"
            f"{'' if is_limited else ' once maxmemory is set'}, and the ids in its bitmaps would "
            f"then mean nothing{'' if has_dictionary else '; there is none yet'}"
        )
        remedy = "set maxmemory-policy to noeviction or a volatile-* policy"
        yield Finding("eviction", is_limited and has_dictionary, node.name, message, remedy)


def _ttl_findings(survey: Survey) -> Iterator[Finding]:
    for name, ttl in survey.dictionaries.items():
        if ttl >= 0:
            message = (
                f"dictionary {quoted(name)} expires in {ttl:,} seconds, and until then a "
                "volatile-* policy can evict it"
            )
            yield Finding("eviction", True, survey.place, message, "run PERSIST on it")
