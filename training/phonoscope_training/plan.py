"""What a training run is asked to do. Its bundle keeps a copy."""

from pathlib import Path

import msgspec

PLAN = "plan.json"


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    size: str = "compact"
    bilstm_steps: int = 16000
    cnn_steps: int = 4000
    seed: int = 0


def plan_of(bundle: Path) -> Plan:
    path = bundle / PLAN
    return msgspec.json.decode(path.read_bytes(), type=Plan) if path.exists() else Plan()
