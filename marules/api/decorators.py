"""Decorators that present the option table as Python keywords."""

import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable

from marules._internal.keyword_spelling import KeywordSpeller
from marules.config.command import Command
from marules.config.option import Interface, Option
from marules.config.options import OPTIONS, get_options

_DOCSTRING_WIDTH = 100

_SPELLER = KeywordSpeller(option.keyword for option in OPTIONS)

translate_errors = _SPELLER.translate_errors


def expose_options[**Parameters, Value](
    command: Command,
) -> Callable[[Callable[Parameters, Value]], Callable[Parameters, Value]]:
    """Return a decorator that lists the options of `command` in a function's signature and docstring.

    The decorator also applies `translate_errors`.
    """

    def decorate_function(function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
        options = list(get_options(command, Interface.PYTHON).values())
        wrapper = translate_errors(function)
        vars(wrapper)["__signature__"] = _build_signature(function, options)
        wrapper.__doc__ = "\n".join([(function.__doc__ or "").strip(), "", "Options:", *map(_document_option, options)])
        return wrapper

    return decorate_function


def _build_signature(function: Callable[..., object], options: list[Option]) -> inspect.Signature:
    """Return the signature of `function` with its `**options` replaced by a parameter per option."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    parameters += [
        inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=option.value_type.annotation + (" | None" if option.default is None else ""),
        )
        for option in options
        if option.name not in signature.parameters
    ]
    return signature.replace(parameters=parameters)


def _document_option(option: Option) -> str:
    default = option.describe_default()
    text = _SPELLER.convert_flags(f"{option.help} Default: {default}." if default else option.help)
    return textwrap.fill(f"{option.name}: {text}", _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
