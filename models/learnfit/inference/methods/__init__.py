"""The fit methods. A new one is a module here and an entry in `FIT_METHODS`."""

from learnfit.inference.methods.base import FitMethod
from learnfit.inference.methods.hierarchical import Hierarchical
from learnfit.inference.methods.individual import MaximumAPosteriori, MaximumLikelihood
from learnfit.inference.methods.mcmc import Mcmc
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.fit import FitOptions

FIT_METHODS: dict[str, type[FitMethod]] = {
    "ml": MaximumLikelihood,
    "map": MaximumAPosteriori,
    "hierarchical": Hierarchical,
    "mcmc": Mcmc,
}


def create_fit_method(options: FitOptions) -> FitMethod:
    """Return the method that `options` name. Options that belong to other methods only are refused."""
    if options.method not in FIT_METHODS:
        raise InputError(format_unknown_name_message("method", options.method, FIT_METHODS), "method")
    method = FIT_METHODS[options.method]
    for field, default in FitOptions():
        owners = [name for name, other in FIT_METHODS.items() if field in other.option_fields]
        if owners and field not in method.option_fields and getattr(options, field) != default:
            raise InputError(
                f"The method is {options.method}, and the options in `{field}` need the method "
                f"{' or '.join(owners)}.",
                field,
            )
    return method(options)
