"""Keeps the secrets of a server's address in environment variables, so that a spec can be committed without them."""

import os
import re
from itertools import count
from urllib.parse import quote, unquote, urlsplit

from benchproof.errors import InputError
from benchproof.record.secrets import SecretFinder, plain_name
from benchproof.record.variables import is_public_variable
from benchproof.spec.engine import SECRET_FORMS, URL_VARIABLE

# A gateway can call its key anything, so this lists the parameters that are public.
_PUBLIC_PARAMETER = re.compile(r"(?:\w+_)?(?:version|model|deployment|route|region)")
_FINDER = SecretFinder(forms=SECRET_FORMS)


def secret_in(variable: str, named_by: str) -> str:
    """Raises InputError if it is not set, or could not be sent."""
    secret = os.environ.get(variable, "").strip()
    # A key pasted in place of the variable's name must not be echoed.
    name = f" {variable}" if variable.isidentifier() and variable.isupper() else ""
    if not secret:
        raise InputError(f"The environment variable{name} that `{named_by}` names is not set. Export it.")
    if not secret.isprintable():
        raise InputError(f"The secret in ${variable} is not plain ASCII on one line.")
    return secret


def with_secrets(url: str) -> str:
    """Each `${NAME}` in the query becomes that variable's text, as an address would have it. Raises InputError."""
    address, mark, query = url.partition("?")
    return address + mark + URL_VARIABLE.sub(lambda match: quote(secret_in(match[1], "url"), "%+/:=,@"), query)


def without_secrets(url: str, variables: dict[str, str]) -> dict[str, str]:
    """The engine's keys for an address, with variables in place of its login and of its query's private values.

    It adds those to `variables`. Raises ValueError for an address that can't be read.
    """

    def variable_for(label: str, secret: str) -> str:
        stem = f"URL_{plain_name(label).upper()}"
        names = (f"{stem}{f'_{number}' if number > 1 else ''}_SECRET" for number in count(1))
        return next(name for name in names if variables.setdefault(name, secret) == secret)

    parts, query = urlsplit(url), []
    for pair in filter(None, parts.query.split("&")):
        name, equals, value = pair.partition("=") if "=" in pair else ("", "", pair)
        is_listed = _PUBLIC_PARAMETER.fullmatch(plain_name(name)) or is_public_variable("", value)
        if URL_VARIABLE.fullmatch(value) or (is_listed and not _FINDER.find(f"?{pair}", "url")):
            query.append(pair)
        else:
            query.append(f"{name}{equals}${{{variable_for(name or 'query', value)}}}")
    login, _, server = parts.netloc.rpartition("@")
    keys = {"url": parts._replace(netloc=server, query="&".join(query), fragment="").geturl()}
    if login:
        keys["basic_auth_env"] = variable_for("login", unquote(login))
    return keys
