-- This stands for your source: synthetic payments, as far as they have happened by the variable `today`.
{{ config(materialized='ephemeral') }}
FROM (SELECT row_number() OVER () AS payment, * FROM '../transactions.csv') WHERE day <= '{{ var("today") }}'
