"""A request's constraint, with the field that it came from."""

from dataclasses import dataclass, replace

from maskwright.backends.params import GuidedDecodingParams
from maskwright.frontends.specs import ConstraintSpec
from maskwright.runtime.sampling_params import SamplingParams


@dataclass(frozen=True)
class Guidance:
    spec: ConstraintSpec | None = None
    param: str | None = None
    backend: str | None = None
    is_response_format: bool = False
    description: str | None = None  # what the format is for, to be shown to the model

    def applied_to(self, params: SamplingParams) -> SamplingParams:
        if self.spec is None:
            return params
        return replace(params, guided_decoding=GuidedDecodingParams(spec=self.spec, backend=self.backend))
