"""The Prefect tasks. The five steps that are exported here also work in flows of your own."""

from prefect_evo.tasks.evaluation import benchmark, gate
from prefect_evo.tasks.experiment import ideate, materialize_workspace, select_frontier

__all__ = ["benchmark", "gate", "ideate", "materialize_workspace", "select_frontier"]
