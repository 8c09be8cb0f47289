"""Import every module of a package, so that adding one file is enough to add what it declares."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType


@cache
def import_modules(package: str) -> tuple[ModuleType, ...]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return tuple(importlib.import_module(f"{package}.{module.name}") for module in found)
