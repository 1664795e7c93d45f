"""Tasks, and the local processes or Dask cluster that run them."""
