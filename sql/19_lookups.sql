-- Questions to the catalog.

CREATE OR REPLACE MACRO _bm_names_of(rates) AS list_transform(rates, lambda rate: rate['name']);

CREATE OR REPLACE MACRO _bm_all_names_of(rates) AS _bm_names_of(rates) || flatten(list_transform(rates, lambda rate: rate['aliases']));

-- The first name of the rate that has this name or alias.
CREATE OR REPLACE MACRO _bm_first_name(given) AS
    list_filter(_bm_catalog(), lambda rate: rate['name'] = given OR given IN rate['aliases'])[1]['name'];

-- The fields of _bm_rates, which a segment column must not be named after.
CREATE OR REPLACE MACRO _bm_rate_columns() AS ['tp', 'fp', 'fn', 'tn'] || _bm_names_of(_bm_catalog());

CREATE OR REPLACE MACRO _bm_check_metrics(metrics) AS
    CASE WHEN metrics IS NULL THEN true ELSE
        _bm_refuse(len(_bm_names(metrics)) = 0, 'metrics must name at least one rate.')
        AND _bm_let(_bm_all_names_of(_bm_catalog()), lambda known: list_bool_and(
            list_transform(_bm_names(metrics), lambda given: _bm_check_choice(given, 'each of metrics', known))
        ))
    END;
