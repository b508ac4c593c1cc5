-- Labels are joined anew in each run, so those that arrive late reach the rows of earlier days.
SELECT *, day + 7 <= '{{ var("today") }}' AS is_settled
FROM {{ ref('predictions') }} LEFT JOIN {{ ref('outcomes') }} USING (payment)
