"""openmmtools' replica-exchange sampler, with the dynamics on hrexd."""

from hrex.openmmtools._sampler import ReplicaExchangeSampler, run_together

__all__ = ["ReplicaExchangeSampler", "run_together"]
