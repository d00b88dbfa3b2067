"""A note that names some of a model's terms."""

from cloglog_cli.core.arrays import Mask
from cloglog_cli.core.errors import listing
from cloglog_cli.core.notes import Code, Note
from cloglog_cli.model.fitted import Fitted


def about_terms(model: Fitted, code: Code, cells: Mask, text: str) -> list[Note]:
    """`cells` is (groups, parameters), and their names take the place of {} in the text."""
    if not cells.any():
        return []
    terms = model.terms()
    cells = cells & terms.astype(bool) & ~model.estimates.failed[:, None]
    names = listing(dict.fromkeys(terms[cells].tolist()))
    return model.groups.note(code, cells.any(axis=1), text.replace("{}", names, 1))
