"""The flags that commands share. Each is stored under the name of its Python option, and only if given."""

from __future__ import annotations

import argparse
import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import tcbridge as tc

from ..errors import InputError, import_extra, listing

if TYPE_CHECKING:
    from anndata import AnnData

Flags = Mapping[str, dict[str, Any]]


def flag(dest: str, metavar: str | None, summary: str, **settings: Any) -> dict[str, Any]:
    """The arguments of `add_argument` for a flag that leaves its option's default alone unless given."""
    return {"dest": dest, "metavar": metavar, "help": summary, "default": argparse.SUPPRESS} | settings


def _switch(dest: str, const: object, summary: str) -> dict[str, Any]:
    return flag(dest, None, summary, action="store_const", const=const)


def _list(dest: str, metavar: str, summary: str) -> dict[str, Any]:
    return flag(dest, metavar, summary, nargs="+", action="extend")


def literal(text: str) -> Any:
    """A number, True, False, None or a list as in Python. Anything else stays text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def setting(text: str) -> tuple[str, Any]:
    """Read NAME=VALUE."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.replace("-", "_"), literal(value)


def share(text: str) -> float:
    """Read a rate."""
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


READING: Flags = {
    "--samples-in": flag("samples_in", None, "where the table has its samples", choices=("columns", "rows")),
    "--annotations": _list("annotations", "COL", "columns of numbers that are not expression"),
    "--drop-unmatched": _switch("drop_unmatched", True, "leave out samples that only one file has"),
    "--worksheet": flag("worksheet", "NAME", "the worksheet with the values"),
    "--samples-worksheet": flag("samples_worksheet", "NAME", "the worksheet with the samples"),
    "--delimiter": flag("delimiter", "CHAR", "the separator", type=lambda text: text.replace(r"\t", "\t")),
    "--decimal": flag("decimal", "CHAR", "the decimal mark"),
}
VALUES: Flags = {
    "--values": flag(
        "values", None, "what the numbers are (default: auto)", choices=("auto", "log", "counts", "linear")
    ),
    "--layer": flag("layer", "NAME", "the layer of an h5ad file to use in place of X"),
}
DESIGN: Flags = {
    "--time": flag("time_key", "COL", "the column with the times (default: time)"),
    "--condition": flag("condition_key", "COL", "the column with the conditions (default: condition)"),
    "--no-condition": _switch("condition_key", None, "test one series for change over time"),
    "--replicate": flag(
        "replicate_key", "COL", "the unit followed over time (default: replicate; none for pca_de)"
    ),
    "--no-replicate": _switch("replicate_key", None, "every sample is independent"),
    "--reference": flag("reference", "LABEL", "the control condition"),
    "--groups": _list("groups", "LABEL", "the conditions to compare with it (default: all)"),
    "--covariates": _list("covariates", "COL", "columns to allow for, such as batch or sex"),
    **VALUES,
}
METHOD: Flags = {
    "--hypothesis": flag(
        "hypothesis", None, "temporal_de: any difference, or one of shape", choices=("any", "shape")
    ),
    "--two-color": _switch("two_color", True, "betr: the values are log ratios of two-colour arrays"),
    "--covariance": flag(
        "covariance", None, "betr: the errors' covariance", choices=("compound", "independent", "full")
    ),
    "--alpha": flag("alpha", "P", "betr: learn from genes with a probability above 1 - P", type=share),
    "--n-components": flag("n_components", "K", "pca_de: how many, or a share of variance", type=literal),
    "--align": flag("align", None, "pca_de: how to match different time grids", choices=("spline", "dtw")),
    "--trend": _switch("trend", True, "moderated_f: let the prior variance depend on mean expression"),
    "--weights": flag("weights", "NAME", "moderated_f: a layer or column of precision weights"),
    "--paired": _switch("paired", True, "mb: the replicates are paired across conditions"),
    "--df": flag("df", "N", "edge: the size of the spline basis", type=int),
    "--n-bootstrap": flag("n_bootstrap", "N", "edge: the number of resamples", type=int),
    "--seed": flag("rng", "N", "edge: the seed of the resampling", type=int),
}


def add_flags(parser: argparse.ArgumentParser, title: str, flags: Flags) -> None:
    """Add a titled group of flags. Those that set the same option exclude each other."""
    group = parser.add_argument_group(title)
    exclusive = {dest: group.add_mutually_exclusive_group() for dest in {s["dest"] for s in flags.values()}}
    for name, settings in flags.items():
        exclusive[settings["dest"]].add_argument(name, **settings)


def given(args: argparse.Namespace, *tables: Flags) -> dict[str, Any]:
    """The Python options that the user set with these flags."""
    names = [settings["dest"] for flags in tables for settings in flags.values()]
    return {name: getattr(args, name) for name in names if name in args}


def add_data_arguments(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add EXPRESSION, SAMPLES and the flags of `tc.read`."""
    parser.add_argument(
        "expression",
        metavar="EXPRESSION",
        nargs=None if required else "?",
        help="the values: csv, tsv, xlsx, h5ad, Zarr, rds or RData",
    )
    parser.add_argument("samples", metavar="SAMPLES", nargs="?", help="the sample sheet, one row per sample")
    add_flags(parser, "reading, where the files leave doubt", READING)


def read_data(args: argparse.Namespace, *, backed: bool = False) -> AnnData:
    """Read the files that `add_data_arguments` asked for."""
    return tc.read(args.expression, args.samples, backed=backed, **given(args, READING))


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of the design and of the methods' own options."""
    add_flags(parser, "design", DESIGN)
    add_flags(parser, "options of single methods", METHOD)
    parser.add_argument(
        "--set",
        metavar="NAME=VALUE",
        type=setting,
        action="append",
        default=[],
        help="any other option of the method, by its name in Python",
    )


def method_options(args: argparse.Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """The options that the user gave for a method, refusing those that it does not have."""
    options = given(args, DESIGN, METHOD) | dict(args.set)
    parameters = inspect.signature(function).parameters
    accepted = parameters.keys() - {"adata", "copy", "key_added"}
    for name in options.keys() - accepted:
        raise InputError(
            f"The method {listing([function.__name__])} does not take {name}=. Leave that out, or "
            "choose another method; --help says which has it."
        )
    for name, value in options.items():
        if isinstance(parameters[name].default, bool) and value not in (True, False):
            raise InputError(f"With --set, {name} is True or False, not {value!r}. Spell it like that.")
    return options


def add_parallel_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --jobs and --scheduler."""
    group = parser.add_argument_group("many runs or cell types").add_mutually_exclusive_group()
    group.add_argument(
        "--jobs",
        dest="n_jobs",
        metavar="N",
        type=int,
        help="local processes (default: all cores, if that pays)",
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on your Dask cluster")


@contextmanager
def parallel_options(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """`n_jobs` or `client`, for as long as the block runs."""
    if args.scheduler is None:
        yield {"n_jobs": args.n_jobs}
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(args.scheduler)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {args.scheduler!r} ({error}). Check the address."
        ) from error
    with client:
        yield {"client": client}
