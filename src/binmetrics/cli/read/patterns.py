"""The fixed queries that messages show. Each is in the docs, and none is fitted to the files."""


def _shown(sql: str) -> str:
    return f'as in --query "{sql}"'


JOIN = _shown("FROM 'scores.csv' FULL JOIN 'labels.csv' USING (id)")
FIELD = _shown("SELECT y, out.p AS p FROM 'log.jsonl'")
ITEM = _shown("SELECT y, probability[2] AS p FROM 'rows.parquet'")
UNDER_A_KEY = _shown("SELECT unnest(results, recursive := true) FROM 'response.json'")
TABLE = _shown("FROM scored")
SQLITE = _shown("FROM sqlite_scan('rows.db', 'scored')")
DELTA = _shown("FROM delta_scan('folder')")
ICEBERG = _shown("FROM iceberg_scan('v1.metadata.json')")
