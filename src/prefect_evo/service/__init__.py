"""What `pevo up` keeps running: a guarded Prefect server, the deployments and the event sender."""
