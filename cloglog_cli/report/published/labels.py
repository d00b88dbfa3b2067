"""The words that --label puts in place of names."""

from collections.abc import Iterable, Mapping

from cloglog_cli.core.errors import unknown
from cloglog_cli.data.layout import folded
from cloglog_cli.model.fitted import Fitted


def _spelling(name: str) -> str:
    return folded(name).replace(" ", "").replace("`", "")


class Captions:
    """For a column, a term, a level written as race:2, or a heading by its name in the table."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self._given = {name: str(text) for name, text in given.items()}
        self._by_spelling = {_spelling(name): text for name, text in self._given.items()}
        self._offered: dict[str, None] = {}

    def of(self, name: str, usual: str | None = None) -> str:
        self._offered[name] = None
        if not self._given:
            return name if usual is None else usual
        found = self._given.get(name) or self._by_spelling.get(_spelling(name))
        return found or (name if usual is None else usual)

    def of_levels(self, name: str, levels: Iterable[str]) -> list[str]:
        return [self.of(f"{name}:{level}", level) for level in levels]

    def of_outcome(self, model: Fitted) -> str:
        assert model.schema.response is not None
        node = model.schema.response.node
        return self.of(next(iter(node.columns()), str(node)), "")

    def refuse_unused(self) -> None:
        known = set(map(_spelling, self._offered))
        for name in self._given:
            if _spelling(name) not in known:
                raise unknown("name", name, list(self._offered), " in this table, for --label")
