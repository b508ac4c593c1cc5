-- Fraud is reported after two days, and a payment counts as honest after seven.
{{ config(materialized='table') }}
SELECT payment, label FROM {{ ref('served') }} WHERE day + if(label = 1, 2, 7) <= '{{ var("today") }}'
