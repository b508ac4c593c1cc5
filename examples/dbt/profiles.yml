loans:
  target: memory
  outputs:
    memory:
      type: duckdb
      path: ":memory:"
    # An incremental model needs a database that lasts.
    file:
      type: duckdb
      path: loans.duckdb
