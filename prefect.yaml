# Deployments for `prefect deploy --all`. They run where the repository lives:
# the worker needs prefect-evo installed, and `repo` is a path on its machine.
name: prefect-evo
prefect-version: 3.9.8

pull: []

deployments:
  - name: optimize
    description: Run experiments on a study until a stop rule is met.
    entrypoint: prefect_evo.flows.optimize.optimize
    work_pool:
      name: pevo
