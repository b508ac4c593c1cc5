-- Parse a requirement such as 'fpr_ratio<=1.25' into what it names and what it needs. Its text is never run as SQL.

CREATE OR REPLACE MACRO _bm_name_in(text) AS lower(regexp_extract(text, '\w+'));

-- A figure's suffix is 'ratio', 'difference', 'change' or ''.
CREATE OR REPLACE MACRO _bm_suffix(name) AS
    if(name IN ('impact_ratio', 'diagnostic_odds_ratio'), '', regexp_extract(name, '_(ratio|difference|change)$', 1));

CREATE OR REPLACE MACRO _bm_without_suffix(name) AS regexp_replace(name, '_' || _bm_suffix(name) || '$', '');

-- Each kind of figure comes from one table. This goes by the name's form alone, so it is cheap to plan.
CREATE OR REPLACE MACRO _bm_kind(name) AS
    CASE
        WHEN name = 'impact_ratio' THEN 'impact'
        WHEN name = 'psi' THEN 'drift'
        WHEN name = 'missing_share' THEN 'missing'
        WHEN name = 'roc_auc_difference' THEN 'area_gap'
        WHEN name IN ('observed_expected', 'slope') THEN 'fit'
        WHEN name IN ('roc_auc', 'gini', 'average_precision', 'brier_score', 'log_loss') THEN 'score'
        WHEN name SIMILAR TO '(roc_auc|average_precision|brier_score|log_loss)_change' THEN 'score_change'
        ELSE MAP {'': 'rate', 'change': 'rate_change', 'ratio': 'gap', 'difference': 'gap'}[_bm_suffix(name)]
    END;

CREATE OR REPLACE MACRO _bm_required_names(require) AS
    list_transform(_bm_names(require), lambda text: _bm_name_in(coalesce(text, '')));

CREATE OR REPLACE MACRO _bm_required_kinds(require) AS
    list_distinct(list_transform(_bm_required_names(require), lambda name: _bm_kind(name)));

-- List the `known` metrics that a requirement names with this suffix. If there is none, list the first known one, as
-- DuckDB 1.4 also binds the tables that are not required, and they refuse an empty list.
CREATE OR REPLACE MACRO _bm_required_metrics(require, known, suffix) AS
    _bm_let(
        list_intersect(
            known, list_transform(_bm_required_names(require), lambda name: regexp_extract(name, '(.*)' || suffix, 1))
        ),
        lambda named: if(len(named) = 0, known[:1], named)
    );

-- The first requirement that needs decisions and whose name matches the `pattern`, or NULL.
CREATE OR REPLACE MACRO _bm_needing_flags(require, pattern) AS
    list_filter(_bm_names(require), lambda text: _bm_let(_bm_name_in(text), lambda name:
        _bm_kind(name) IN ('rate', 'gap', 'impact', 'rate_change') AND NOT name ^@ 'prevalence' AND name LIKE pattern
    ))[1];

-- The least and the most that a figure can be. A metric that is not listed runs from 0 to 1.
CREATE OR REPLACE MACRO _bm_range(metric, entry, suffix) AS
    _bm_let(
        coalesce(
            entry['range'],
            CAST(
                '{gini=[-1, 1], log_loss=[0, inf], observed_expected=[0, inf], slope=[-inf, inf], psi=[0, inf]}'
                AS MAP(VARCHAR, DOUBLE[])
            )[metric],
            [0, 1]
        ),
        lambda own: CASE suffix
            WHEN '' THEN own WHEN 'ratio' THEN [0, 'inf'::DOUBLE] ELSE [own[1] - own[2], own[2] - own[1]]
        END
    );

-- Below this, only the intervals of proportions and of areas are sound.
CREATE OR REPLACE MACRO _bm_least_size() AS 30;

-- Ask for a reference among these sorted `names` of cohorts. Only for periods is one suggested.
CREATE OR REPLACE MACRO _bm_reference_request(requirement, names, "by") AS
    concat(
        'The requirement ''', requirement, ''' needs a reference',
        if(len(_bm_names("by")) > 1, ', with a value for each of by', ''), ': the cohort to compare with',
        if(
            regexp_matches(names[1], '^(19|20)\d\d((\d\d){0,2}$|-\d\d?\b|-?[WQ]\d)'),
            ', such as the earliest period, ''' || names[1] || '''',
            concat(
                ', or for periods the earliest',
                '. The cohorts include ''' || list_aggregate(names[:5], 'string_agg', ''', ''') || ''''
            )
        ),
        '.'
    );

-- Parse each requirement into a row at its `place`, or raise an error that names it.
CREATE OR REPLACE MACRO _bm_requirements(require, checked, "by", flag_is) AS TABLE
WITH split AS (
    SELECT place, text, regexp_extract(
        text,
        '^\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d\d?))?\s*(%?)\s*$',
        ['name', 'sign', 'number', 'exponent', 'percent']
    ) AS part
    FROM unnest(CASE
        WHEN _bm_refuse(
            len(_bm_names(require)) = 0, 'require must list at least one requirement, such as ''tpr>=0.8''.'
        )
        THEN _bm_names(require)
    END) WITH ORDINALITY AS listed(text, place)
),
looked_up AS (
    SELECT *, _bm_entry(base) AS entry
    FROM (SELECT *, lower(part['name']) AS name, _bm_without_suffix(name) AS base FROM split)
),
parsed AS (
    SELECT
        place,
        regexp_replace(text, '^\s+|\s+$', '', 'g') AS requirement,
        name,
        _bm_kind(name) AS kind,
        _bm_suffix(name) AS suffix,
        coalesce(entry['name'], base) AS metric,
        entry,
        part['sign'] AS sign,
        TRY_CAST(
            part['number'] || 'e'
            || (coalesce(TRY_CAST(part['exponent'] AS INTEGER), 0) - if(part['percent'] = '%', 2, 0))
            AS DOUBLE
        ) AS bound,
        _bm_range(metric, entry, suffix) AS reach,
        metric NOT IN ('selection_rate', 'impact_ratio', 'psi', 'missing_share') AS needs_labels,
        kind IN ('gap', 'area_gap', 'drift') AS needs_reference,
        needs_reference OR kind = 'impact' AS needs_cohorts,
        if(
            entry['denominator'] IS NOT NULL OR kind IN ('impact', 'missing')
                OR metric IN ('roc_auc', 'gini', 'average_precision') AND suffix <> 'change',
            0, _bm_least_size()
        ) AS least_size,
        -- A gap or a change has this value where nothing differs.
        CASE WHEN suffix = 'ratio' OR kind = 'impact' THEN 1 WHEN suffix <> '' THEN 0 END AS neutral,
        CASE
            WHEN bound IS NULL THEN 'must be like ''tpr>=0.8''.'
            WHEN kind = 'rate' AND entry IS NULL OR kind = 'gap' AND entry['denominator'] IS NULL
                OR kind = 'rate_change' AND NOT list_contains(_bm_paired_rates() || ['fnr', 'tnr'], metric)
                THEN 'names no figure. It takes a rate or a metric of score_intervals, some with _ratio, '
                    || '_difference or _change, or one of impact_ratio, observed_expected, slope, psi and '
                    || 'missing_share.'
            WHEN bound NOT BETWEEN reach[1] AND reach[2] THEN 'needs a limit that it can reach: 80% is 0.8.'
            WHEN kind = 'drift' AND sign ^@ '>' THEN 'needs an upper limit.'
            WHEN needs_labels AND _bm_is_omitted(label_argument) THEN 'needs y_true.'
            WHEN needs_cohorts AND len(_bm_names("by")) = 0 THEN 'needs by.'
            WHEN suffix = 'change' AND _bm_is_omitted(previous_argument) THEN 'needs previous.'
            WHEN kind = 'impact' AND flag_is IS NULL
                THEN 'needs flag_is: ''adverse'' if a flag harms, or ''favourable'' if it helps.'
        END AS problem
    FROM looked_up LEFT JOIN (SELECT label_argument, previous_argument FROM _bm_types(checked)) ON true
)
SELECT * EXCLUDE (problem, reach)
FROM parsed
WHERE _bm_refuse(problem IS NOT NULL, concat('The requirement ''', requirement, ''' ', problem));
