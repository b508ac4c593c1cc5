-- Parse a requirement such as 'fpr_ratio<=1.25' into what it names and what it needs. Its text is never run as SQL.

CREATE OR REPLACE MACRO _bm_name_in(text) AS lower(regexp_extract(text, '\w+'));

-- A gap or a change is formed from two plain figures of its metric's kind, unless one of these routes, which know how
-- the two are correlated, applies. The route is NULL for a suffix that the metric does not take.
CREATE OR REPLACE MACRO _bm_route(entry, suffix, share := NULL) AS
    CASE
        WHEN suffix = '' THEN entry['kind']
        WHEN entry['kind'] NOT IN ('rate', 'score', 'fit') THEN NULL
        WHEN suffix = 'change' THEN if(entry['paired'] IS NULL, '', 'paired_') || entry['kind']
        WHEN share IS NOT NULL AND _bm_is_predictive_value(entry) THEN 'rate'
        WHEN entry['denominator'] IS NOT NULL THEN 'proportion_gap'
        WHEN entry['method'] = 'auc' THEN if(suffix = 'difference', 'auc_gap', entry['kind'])
        WHEN suffix = 'difference' OR _bm_least_of(entry) >= 0 THEN entry['kind']
    END;

-- Split the name in a requirement's `text` into that of a metric and a suffix: 'ratio', 'difference', 'change' or ''.
-- Two metrics have names that end like a suffix.
CREATE OR REPLACE MACRO _bm_split_name(text) AS
    regexp_extract(
        _bm_name_in(text), '^(impact_ratio|diagnostic_odds_ratio|.*?)(?:_(ratio|difference|change))?$',
        ['base', 'suffix']
    );

-- Name the CTE of _bm_figures that computes a figure. Gaps share one with their plain figures, which spares a plan.
CREATE OR REPLACE MACRO _bm_source(entry, route, share) AS
    CASE
        WHEN route = 'auc_gap' THEN 'score'
        WHEN route = 'proportion_gap' THEN 'proportion'
        WHEN route = 'rate' AND entry['method'] = 'wilson' AND (share IS NULL OR entry['parts'] IS NULL)
            THEN 'proportion'
        ELSE route
    END;

-- DuckDB plans this list anew wherever it is written, so it serves only where a constant is needed.
CREATE OR REPLACE MACRO _bm_required_figures(require, share := NULL) AS
    list_transform(
        list_transform(
            list_transform(_bm_names(require), lambda text: _bm_split_name(text)),
            lambda name: {entry: _bm_entry(name['base']), suffix: name['suffix']}
        ),
        lambda f: {entry: f['entry'], route: _bm_route(f['entry'], f['suffix'], share)}
    );

-- List the metrics that are required by way of these `routes`. If there is none, list `otherwise`, as DuckDB 1.4
-- also binds the tables that are not required, and they refuse an empty list.
CREATE OR REPLACE MACRO _bm_required_metrics(require, routes, otherwise) AS
    _bm_let(
        list_distinct(list_transform(
            _bm_required_figures(require), lambda f: if(f['route'] IN routes, f['entry']['name'], NULL)
        )),
        lambda found: if(len(found) = 0, [otherwise], found)
    );

-- One row with the first requirement that needs the model's decisions, and the first that needs the previous model's.
CREATE OR REPLACE MACRO _bm_needing_flags(require) AS TABLE
SELECT
    arg_min(text, place) AS "binmetrics: flags for",
    arg_min(text, place) FILTER (name['suffix'] = 'change') AS "binmetrics: old flags for"
FROM (SELECT *, _bm_split_name(text) AS name FROM unnest(_bm_names(require)) WITH ORDINALITY AS listed(text, place))
WHERE list_contains(_bm_entry(name['base'])['needs'], 'flags');

-- Find the shortest name of a figure that holds the `given` one, or else the most alike.
CREATE OR REPLACE MACRO _bm_nearest_figure(given) AS
    list_min(list_transform(
        flatten(flatten(list_transform(_bm_catalog(), lambda entry: list_transform(
            list_filter(['', 'difference', 'ratio', 'change'], lambda suffix: _bm_route(entry, suffix) IS NOT NULL),
            lambda suffix: list_transform(
                list_prepend(entry['name'], entry['aliases']), lambda name: rtrim(name || '_' || suffix, '_')
            )
        )))),
        lambda known: {
            distance: if(contains(known, given), len(known) - 100, damerau_levenshtein(known, given)), known: known
        }
    ))['known'];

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
CREATE OR REPLACE MACRO _bm_requirements(require, checked, "by", flag_is, max_fpr, share) AS TABLE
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
    SELECT *, _bm_route(entry, suffix, share) AS route, entry['kind'] AS kind
    FROM (
        SELECT *, _bm_entry(base) AS entry
        FROM (SELECT *, lower(part['name']) AS name, unnest(_bm_split_name(part['name'])) FROM split)
    )
),
parsed AS (
    SELECT
        place,
        regexp_replace(text, '^\s+|\s+$', '', 'g') AS requirement,
        name,
        kind,
        route,
        _bm_source(entry, route, share) AS source,
        suffix,
        entry['name'] AS metric,
        entry,
        if(_bm_is_predictive_value(entry), TRY_CAST(share AS DOUBLE), NULL) AS stated,
        _bm_lacks_interval(entry, share, unit) AS unfit_option,
        part['sign'] AS sign,
        TRY_CAST(
            part['number'] || 'e'
            || (coalesce(TRY_CAST(part['exponent'] AS INTEGER), 0) - if(part['percent'] = '%', 2, 0))
            AS DOUBLE
        ) AS bound,
        CASE suffix
            WHEN '' THEN coalesce(entry['range'], [0, 1])
            WHEN 'ratio' THEN [0, 'inf'::DOUBLE]
            ELSE [-_bm_width_of(entry), _bm_width_of(entry)]
        END AS span,
        list_contains(entry['needs'], 'probabilities') AS needs_probabilities,
        list_contains(entry['needs'], 'labels') AS needs_labels,
        suffix = 'change' AND list_contains(entry['needs'], 'flags') AS needs_old_flags,
        suffix IN ('ratio', 'difference') OR kind = 'drift' AS needs_reference,
        -- A plain figure is of model 0. A change that is formed from two takes model 1, the new, and 2, the previous.
        if(suffix = 'change' AND route = kind, [1, 2], [0]) AS models,
        needs_reference OR kind = 'impact' AS needs_cohorts,
        if(
            entry['method'] IN ('wilson', 'auc', 'precision', 'highest', 'exact') AND route <> 'paired_score',
            0, _bm_least_size()
        ) AS least_size,
        -- A gap or a change has this value where nothing differs.
        CASE WHEN suffix = 'ratio' OR kind = 'impact' THEN 1 WHEN suffix <> '' THEN 0 END AS neutral,
        CASE
            WHEN bound IS NULL THEN 'must be like ''tpr>=0.8''.'
            WHEN route IS NULL THEN 'names no figure. Try '
                || if(entry IS NULL, _bm_nearest_figure(name), base) || '.'
            WHEN bound NOT BETWEEN span[1] AND span[2] THEN 'needs a limit that it can reach: 80% is 0.8.'
            WHEN kind = 'drift' AND sign ^@ '>' THEN 'needs an upper limit.'
            WHEN unfit_option IS NOT NULL THEN 'cannot be judged with ' || unfit_option || '.'
            WHEN needs_labels AND _bm_is_omitted(label_argument) THEN 'needs y_true.'
            WHEN needs_cohorts AND len(_bm_names("by")) = 0 THEN 'needs by.'
            WHEN suffix = 'change' AND _bm_is_omitted(previous_argument) THEN 'needs previous.'
            WHEN kind = 'impact' AND flag_is IS NULL
                THEN 'needs flag_is: ''adverse'' if a flag harms, or ''favourable'' if it helps.'
        END AS problem
    FROM looked_up LEFT JOIN (SELECT label_argument, previous_argument, unit FROM _bm_types(checked)) ON true
)
SELECT * EXCLUDE (problem, unfit_option)
FROM parsed
WHERE _bm_refuse(problem IS NOT NULL, concat('The requirement ''', requirement, ''' ', problem))
QUALIFY _bm_check_max_fpr_if(bool_or(list_contains(entry['needs'], 'max_fpr')) OVER (), max_fpr);
