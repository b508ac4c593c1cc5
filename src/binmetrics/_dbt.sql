{# binmetrics for dbt-duckdb. Save this as macros/binmetrics.sql, and add to dbt_project.yml:
   on-run-start: "{{ binmetrics_install() }}"
#}

{% macro binmetrics_name(name) -%}
    "{{ name | string | replace('"', '""') }}"
{%- endmacro %}

{% macro binmetrics_text(text) -%}
    '{{ text | string | replace("'", "''") }}'
{%- endmacro %}

{# YAML reads 2e-1 as text, as it has no dot. This makes it a number, and leaves anything else as it is. #}
{% macro binmetrics_number(value) %}
    {%- set with_exponent = '[-+]?([0-9]+[.]?|[.][0-9])[0-9]*[eE][-+]?[0-9]+' %}
    {{- return(value | float if value is string and modules.re.fullmatch(with_exponent, value) else value) }}
{%- endmacro %}

{# A threshold is a number or the name of a column. #}
{% macro binmetrics_threshold(value) -%}
    {%- set value = binmetrics_number(value) %}
    {{- value if value is number else binmetrics_name(value) }}
{%- endmacro %}

{% macro binmetrics_texts(values) -%}
    [{% for value in ([values] if values is string else values or []) %}{{ binmetrics_text(value) }}, {% endfor %}]
{%- endmacro %}

{# A reference is a cohort's value, or a mapping from all `by` columns to their values. #}
{% macro binmetrics_reference(value) -%}
    {%- if value is mapping -%}
        struct_pack({% for name, own in value.items() -%}
            {{ binmetrics_name(name) }} := {{ binmetrics_reference(own) }}{{ '' if loop.last else ', ' }}
        {%- endfor %})
    {%- else %}{{ 'NULL' if value is none else value if value is boolean else binmetrics_text(value) }}{% endif %}
{%- endmacro %}

{# This test fails on the rows of check_limits that do not pass. #}
{% test binmetrics_check(
    model, require, y_pred, y_true=none, threshold=none, by=[], within=[], reference=none, previous=none,
    previous_threshold=none, flag_is=none, min_size=none, max_missing=0.1, weight=none, confidence=0.95,
    weight_kind=none, cluster=none, strict=false, max_fpr=none, prevalence=none, pair=none
) %}
    {%- if strict is not boolean %}
        {{- exceptions.raise_compiler_error('binmetrics_check: strict must be true or false.') }}
    {%- endif %}
    WITH binmetrics_rows AS MATERIALIZED (FROM {{ model }})
    FROM check_limits(
        'binmetrics_rows', {{ 'NULL' if y_true is none else binmetrics_name(y_true) }}, {{ binmetrics_name(y_pred) }},
        {%- for name, value in {
            'previous': previous, 'weight': weight, 'cluster': cluster
        }.items() if value is not none %}
        {{ name }} := {{ binmetrics_name(value) }},
        {%- endfor %}
        {%- for name, value in {
            'threshold': threshold, 'previous_threshold': previous_threshold
        }.items() if value is not none %}
        {{ name }} := {{ binmetrics_threshold(value) }},
        {%- endfor %}
        {%- for name, given in {
            'min_size': min_size, 'max_missing': max_missing, 'confidence': confidence, 'flag_is': flag_is,
            'weight_kind': weight_kind, 'max_fpr': max_fpr, 'prevalence': prevalence
        }.items() if given is not none %}
        {%- set value = binmetrics_number(given) %}
        {{ name }} := {{ value if value is number else binmetrics_text(value) }},
        {%- endfor %}
        {%- if pair is not none %}
        pair := [{% for name in ([pair] if pair is string else pair) %}{{ binmetrics_name(name) }}, {% endfor %}],
        {%- endif %}
        require := {{ binmetrics_texts(require) }},
        "by" := {{ binmetrics_texts(by) }},
        "within" := {{ binmetrics_texts(within) }},
        reference := {{ binmetrics_reference(reference) }},
        strict := {{ strict }}
    )
    WHERE NOT passes
{% endtest %}

{# A read-only database cannot store the macros, so it must have them already. #}
{% macro binmetrics_install() %}
{% if execute and run_query('SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()')[0][0] %}
SELECT error('binmetrics: The database is read-only and lacks the macros. Run dbt once with write access.')
FROM duckdb_functions()
WHERE function_name = 'binmetrics_version' AND in_search_path(database_name, schema_name)
HAVING count(*) = 0;
{% else %}{% raw %}
$script
{% endraw %}{% endif %}
{% endmacro %}
