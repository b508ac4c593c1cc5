-- Both models' scores. Each run adds the days that are new.
{{ config(materialized='incremental') }}
SELECT payment, day, strftime(day, '%G-W%V') AS week, customer, region, score, old_score
FROM {{ ref('served') }}
{% if is_incremental() %} WHERE day > (SELECT max(day) FROM {{ this }}) {% endif %}
