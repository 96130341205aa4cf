from prefect_evo.cli import console

console()
