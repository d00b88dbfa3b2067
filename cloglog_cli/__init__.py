"""Binomial regression under the complementary log-log link and its relatives."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cloglog_cli.api import (
        InputError,
        Model,
        check,
        compare,
        convert,
        equation,
        fit,
        interpret,
        load,
    )

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Model",
    "check",
    "compare",
    "convert",
    "equation",
    "fit",
    "interpret",
    "load",
]


def __getattr__(name: str) -> Any:
    """The interface loads on first use, so that the command line does not pay for pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cloglog_cli import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
