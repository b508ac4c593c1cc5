{# binmetrics for dbt-duckdb. Save this as macros/binmetrics.sql, and add to dbt_project.yml:
   on-run-start: "{{ binmetrics_install() }}"
#}

{% macro binmetrics_name(name) -%}
    "{{ name | string | replace('"', '""') }}"
{%- endmacro %}

{% macro binmetrics_text(text) -%}
    '{{ text | string | replace("'", "''") }}'
{%- endmacro %}

{# YAML reads 2e-1 as text, for want of a dot. This makes it a number, and leaves anything else as it is. #}
{% macro binmetrics_number(value) %}
    {%- set with_exponent = '[-+]?([0-9]+[.]?|[.][0-9])[0-9]*[eE][-+]?[0-9]+' %}
    {{- return(value | float if value is string and modules.re.fullmatch(with_exponent, value) else value) }}
{%- endmacro %}

{# The segments in which the whole interval of a rate, or of roc_auc, lies beyond a limit. #}
{% test binmetrics_limit(
    model, metric, y_true, y_pred=none, y_score=none, threshold=none, at_least=none, at_most=none,
    by=[], weight=none, weight_kind=none, cluster=none, confidence=0.95
) %}
    {%- set threshold, confidence = binmetrics_number(threshold), binmetrics_number(confidence) %}
    {%- set at_least, at_most = binmetrics_number(at_least), binmetrics_number(at_most) %}
    {%- set is_auc = metric == 'roc_auc' %}
    {%- set output = y_score if is_auc else y_pred %}
    {%- set keys = [by] if by is string else by or [] %}
    {%- for is_wrong, message in [
        (output is none, 'roc_auc takes y_score, and a rate takes y_pred, with a threshold if it holds scores'),
        (is_auc and threshold is not none, 'roc_auc takes no threshold'),
        (at_least is none and at_most is none, 'it needs at_least or at_most'),
        (at_least is not none and at_least is not number, 'at_least must be a number'),
        (at_most is not none and at_most is not number, 'at_most must be a number'),
        (at_least is number and at_most is number and at_least > at_most, 'at_least is above at_most'),
        (
            metric not in ('lr_positive', 'lr_negative', 'diagnostic_odds_ratio')
            and [at_least, at_most] | select('number') | select('>', 1) | list,
            'a limit of this metric is at most 1: write 22% as 0.22'
        ),
        (confidence is not number or not 0 < confidence < 1, 'confidence must be between 0 and 1'),
    ] if is_wrong %}
        {{- exceptions.raise_compiler_error('binmetrics_limit: ' ~ message ~ '.') }}
    {%- endfor %}

    WITH binmetrics_rows AS MATERIALIZED (FROM {{ model }}),
    -- The risk of a false alarm is shared among the segments.
    binmetrics_level AS (
        SELECT 1 - (1 - {{ confidence }}::DOUBLE) / greatest(count(*), 1) AS binmetrics_confidence
        FROM (SELECT DISTINCT true{% for key in keys %}, {{ binmetrics_name(key) }}{% endfor %} FROM binmetrics_rows)
    )
    FROM {{ 'auc_interval' if is_auc else 'rate_intervals' }}(
        'binmetrics_rows', {{ binmetrics_name(y_true) }}, {{ binmetrics_name(output) }},
        {% if is_auc %} method := 'logit' {% else %} metrics := [{{ binmetrics_text(metric) }}] {% endif %},
        {% if threshold is not none %} threshold := {{ threshold if threshold is number else binmetrics_name(threshold) }}, {% endif %}
        {% if weight is not none %} weight := {{ binmetrics_name(weight) }}, {% endif %}
        {% if weight_kind is not none %} weight_kind := {{ binmetrics_text(weight_kind) }}, {% endif %}
        {% if cluster is not none %} cluster := {{ binmetrics_name(cluster) }}, {% endif %}
        "by" := [{% for key in keys %}{{ binmetrics_text(key) }}{{ '' if loop.last else ', ' }}{% endfor %}],
        confidence := (FROM binmetrics_level)
    )
    WHERE false
        {% if at_least is not none %} OR high < {{ at_least }} {% endif %}
        {% if at_most is not none %} OR low > {{ at_most }} {% endif %}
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
