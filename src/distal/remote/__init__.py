"""The same sweeps as tasks on a Dask cluster. Dask schedules them; each one calls the engine on a block or two."""
