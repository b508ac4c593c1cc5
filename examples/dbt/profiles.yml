loans:
  target: memory
  outputs:
    memory:
      type: duckdb
      path: ":memory:"
