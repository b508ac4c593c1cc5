-- These macros look up metrics in the catalog.

CREATE OR REPLACE MACRO _bm_names_of(rates) AS list_transform(rates, lambda rate: rate['name']);

CREATE OR REPLACE MACRO _bm_all_names_of(rates) AS
    _bm_names_of(rates) || flatten(list_transform(rates, lambda rate: rate['aliases']));

-- The metric that has this name or alias.
CREATE OR REPLACE MACRO _bm_entry(given) AS
    list_filter(_bm_catalog(), lambda rate: rate['name'] = given OR given IN rate['aliases'])[1];

CREATE OR REPLACE MACRO _bm_first_name(given) AS _bm_entry(given)['name'];

CREATE OR REPLACE MACRO _bm_entries(wanted) AS list_filter(_bm_catalog(), lambda entry: entry['kind'] = wanted);

-- Those of these `metrics` whose entry needs this input.
CREATE OR REPLACE MACRO _bm_needing(metrics, input) AS
    list_intersect(
        _bm_names(metrics), _bm_names_of(list_filter(_bm_catalog(), lambda entry: list_contains(entry['needs'], input)))
    );

CREATE OR REPLACE MACRO _bm_is_paired(given) AS _bm_entry(given::VARCHAR)['paired'] IS NOT NULL;

CREATE OR REPLACE MACRO _bm_least_of(entry) AS coalesce(entry['range'][1], 0);

CREATE OR REPLACE MACRO _bm_width_of(entry) AS coalesce(entry['range'][2] - entry['range'][1], 1);

CREATE OR REPLACE MACRO _bm_no_method(name) AS error('binmetrics: The catalog has no method for ' || name || '.');

CREATE OR REPLACE MACRO _bm_proportion_entries() AS
    list_filter(_bm_catalog(), lambda rate: rate['denominator'] IS NOT NULL);

-- The fields of _bm_rates, which a segment column must not be named after.
CREATE OR REPLACE MACRO _bm_rate_columns() AS ['tp', 'fp', 'fn', 'tn'] || _bm_names_of(_bm_entries('rate'));

CREATE OR REPLACE MACRO _bm_check_metrics(metrics, choices) AS
    _bm_refuse(metrics IS NOT NULL AND len(_bm_names(metrics)) = 0, 'metrics must name at least one metric.')
    AND _bm_let(choices, lambda known: list_bool_and(
        list_transform(_bm_names(metrics), lambda given: _bm_check_choice(given, 'each of metrics', known))
    )) IS NOT false;

-- Check that each name in `metrics` is among these `entries` of the catalog, and list them. NULL stands for all.
CREATE OR REPLACE MACRO _bm_chosen(metrics, entries) AS
    _bm_let(entries, lambda among: CASE WHEN _bm_check_metrics(metrics, _bm_all_names_of(among))
        THEN if(metrics IS NULL, _bm_names_of(among), _bm_names(metrics))
    END);

CREATE OR REPLACE MACRO _bm_is_predictive_value(entry) AS
    entry['denominator'] IS NOT NULL AND entry['parts'] IS NOT NULL;

-- Name the option, if any, with which this metric has no interval. `unit` is that of its rows.
CREATE OR REPLACE MACRO _bm_lacks_interval(entry, share, unit) AS
    CASE
        WHEN share IS NOT NULL AND entry['ignores_prevalence'] IS NULL AND NOT _bm_is_predictive_value(entry)
            THEN 'prevalence'
        WHEN _bm_is_identity(unit) AND entry['denominator'] IS NULL AND entry['kind'] <> 'missing' THEN 'pair'
    END;

CREATE OR REPLACE MACRO _bm_proportions_at_prevalence() AS
    _bm_names_of(list_filter(_bm_proportion_entries(), lambda rate: _bm_lacks_interval(rate, 0.5, false) IS NULL));
