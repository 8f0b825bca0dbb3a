"""The interface of a mechanism's equations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor
from learnfit_schemas.definitions import Parameter


class MechanismEquations(ABC):
    """How a mechanism changes a definition. Its description and parameters are in the catalogue."""

    @abstractmethod
    def find_targets(self, dataflow: Dataflow) -> list[str]:
        """Return the responses or states to which it would apply. With none, it does not suit the model."""

    @abstractmethod
    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        """Return whether the equations already apply it to `target`."""

    @abstractmethod
    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        """Apply it to `targets`, using its `parameters` from the catalogue."""


def qualify_name(name: str, target: str, targets: Sequence[object]) -> str:
    """Return `name`, with the suffix `target` if there are several `targets`."""
    return name if len(targets) == 1 else f"{name}_{target}"
