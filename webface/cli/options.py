"""The options that commands share, and those that are generated from the settings."""

from functools import cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import typer
from typer import Option
from typer.core import TyperCommand
from typer.main import get_command

from webface.dataset.formats import FORMATS

WORK = Path("work")


def option(help: str, metavar: str | None = None) -> Any:
    """Return an option whose help shows no default."""
    return Option(help=help, metavar=metavar, show_default=False)


Workspace = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace's folder.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to export, if not to dataset/ in the workspace.")
]
Format = Annotated[
    str | None, Option("--format", metavar="|".join(FORMATS), help="Default: folders; for a release, links.")
]
Replace = Annotated[
    str | None, option("The source whose place this one takes; or none, to add it beside the others.", "NAME")
]
GroupBy = Annotated[
    str | None, option("Break the funnel down by one of your own columns, by source or by split.", "COLUMN")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Device = Annotated[Literal["auto", "cpu", "cuda"] | None, option("Where the networks run. Default: auto.")]


class WithSettings(TyperCommand):
    """A command that also takes the options of the settings. Their values reach it in `context.obj`.

    They are generated only when the command is used, so that `webface --help` need not load pydantic.
    """

    def get_params(self, ctx: Any) -> list[Any]:
        *own, help_option = super().get_params(ctx)
        return [*own, *self._setting_options, help_option]

    def invoke(self, ctx: Any) -> Any:
        values = {option.name: ctx.params.pop(option.name) for option in self._setting_options}
        ctx.obj = {name: value for name, value in values.items() if value not in (None, (), [])}
        return super().invoke(ctx)

    @cached_property
    def _setting_options(self) -> list[Any]:
        # Typer makes options only from a function's signature.
        def stand_in() -> None: ...

        stand_in.__signature__ = Signature(_setting_parameters(self.name))  # type: ignore[attr-defined]
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command()(stand_in)
        return get_command(app).params


def _setting_parameters(command: str | None) -> list[Parameter]:
    """Return a parameter for each setting whose option the command takes. Each defaults to None."""
    from webface import settings

    parameters = []
    for name, declaration in settings.declared(settings.Option).items():
        if command not in ("init", "build", *declaration.also_in):
            continue
        field = settings.Settings.model_fields[name]
        is_repeated = get_origin(field.annotation) is tuple
        kind: Any = list[str] if is_repeated else field.annotation
        default = ", ".join(field.default) if is_repeated else field.default
        help = f"{field.description}{' It can be repeated.' if is_repeated else ''}"
        if default:
            help += f" Default: {default}."
        flag = declaration.flag or f"--{name.replace('_', '-')}"
        annotation = Annotated[kind | None, Option(flag, help=help, metavar=declaration.metavar)]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    return parameters
