"""A request's declared arguments and options, as the signature that Typer reads."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from cloglog_cli.cli.runner import run_command
from cloglog_cli.commands.common import Result
from cloglog_cli.core.options import Argument, Option, arguments_of, build, flag_of, options_of


def _argument(name: str, declared: Argument) -> Parameter:
    details = typer.Argument(metavar=declared.metavar, help=declared.help, show_default=False)
    kind: Any = list[str] if declared.variadic else str
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if declared.required else None,
        annotation=Annotated[kind if declared.required else kind | None, details],
    )


def _flags(name: str, declared: Option) -> list[str]:
    return list(filter(None, [*map(flag_of, [name, *declared.aliases]), declared.short]))


def _needed(options: Mapping[str, Option], words: Sequence[str]) -> Mapping[str, Option]:
    """Declaring an option costs start-up time. Only the help and a suggestion need them all."""
    typed = {word.partition("=")[0] for word in words if word.startswith("-") and word != "-"}
    flags = {name: set(_flags(name, declared)) for name, declared in options.items()}
    if not words or typed.difference(*flags.values()):
        return options
    return {name: declared for name, declared in options.items() if flags[name] & typed}


def _option(name: str, declared: Option) -> Parameter:
    """Values stay text: the declaration reads and checks them, for Python too."""

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in declared.choices if choice.startswith(incomplete)]

    details = typer.Option(
        *_flags(name, declared),
        metavar=declared.metavar,
        help=declared.help,
        show_default=False,
        hidden=declared.hidden,
        autocompletion=complete if declared.choices else None,
    )
    kind: Any = bool if declared.metavar is None else list[str] if declared.repeatable else str
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, details]
    )


def typer_command(
    request_type: type, run: Callable[[Any], Result], words: Sequence[str]
) -> Callable[..., None]:
    """`words` are those after the command's name, if they are known."""
    arguments = arguments_of(request_type)
    parameters = [_argument(*each) for each in arguments.items()]
    parameters += [_option(*each) for each in _needed(options_of(request_type), words).items()]

    def command(**given: Any) -> None:
        positional = {name: given.pop(name) for name in arguments}
        run_command(lambda: build(request_type, given, **positional), run)

    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
