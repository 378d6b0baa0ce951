"""scikit-learn's protocol for an estimator's parameters, without the half second of its import."""

from inspect import signature
from typing import Any, Self

from pyklr.errors import PyklrError


class Parameters:
    """The constructor must keep each argument, unchanged, in the attribute of its name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name. With `deep`, those of a part too, as in `classifier__lam`."""
        own = {name: getattr(self, name) for name in signature(type(self)).parameters}
        parts = [name for name, part in own.items() if deep and hasattr(part, "get_params")]
        return own | {
            f"{name}__{inner}": value
            for name in parts
            for inner, value in own[name].get_params().items()
        }

    def set_params(self, **settings: Any) -> Self:
        """Change settings, by the names that `get_params` gives. The next fit uses them."""
        for key in sorted(settings, key=lambda key: "__" in key):  # A part comes before its own.
            if key not in self.get_params():
                known = ", ".join(self.get_params())
                raise PyklrError(f"{type(self).__name__} has no setting {key!r}, but has {known}")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
