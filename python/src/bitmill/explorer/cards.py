"""A report as a page shows it, or the sentence that says why there is none."""

from dataclasses import dataclass
from typing import Any

from ..analysis import Question, answer
from ..analysis.answers import Answer
from ..charts import Chart, chart
from .address import ViewAddress
from .database import REFUSALS, Database
from .sheets import Sheet, sheets
from .views import VIEWS


@dataclass(frozen=True)
class Card:
    address: ViewAddress
    question: Question[Any]
    answer: Answer
    chart: Chart
    sheets: list[Sheet]


@dataclass(frozen=True)
class Failure:
    address: ViewAddress
    title: str
    sentence: str


def card(database: Database, address: ViewAddress) -> Card | Failure:
    try:
        catalogue = database.catalogue
        question = address.question(catalogue)
        result = answer(database.mill, question, catalogue)
    except REFUSALS as error:
        title = f"{VIEWS[address.kind].name}: {', '.join(address.events)}"
        return Failure(address, address.options.get("title", title), database.sentence(error))
    return Card(address, question, result, chart(result), sheets(result))
