"""What a training run is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plan:
    size: str = "compact"
    bilstm_steps: int = 18000
    cnn_steps: int = 4000
    seed: int = 0
