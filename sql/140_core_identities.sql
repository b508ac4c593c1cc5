-- Comparisons of two identities, as rows that the tables for clusters can take.
-- A row depends on all rows that share either identity, so it is repeated in the cluster of each, or once if they are
-- the same. A further copy with a NULL unit is the one that the totals count. The type of `unit` tells that rows are in
-- this form.

CREATE OR REPLACE MACRO _bm_is_identity(unit) AS typeof([unit]) LIKE 'STRUCT("binmetrics: identity"%';

CREATE OR REPLACE MACRO _bm_is_for_totals(unit) AS NOT _bm_is_identity(unit) OR unit IS NULL;

CREATE OR REPLACE MACRO _bm_is_for_clusters(unit) AS NOT _bm_is_identity(unit) OR unit IS NOT NULL;

-- A row's _bm_unit, or else both of its identities for _bm_by_identity.
CREATE OR REPLACE MACRO _bm_unit_or_pair(cluster, pair) AS
    CASE WHEN _bm_is_omitted(pair) OR _bm_refuse(NOT _bm_is_omitted(cluster), 'Pass pair or cluster, not both.')
        AND _bm_refuse(
            NOT _bm_is_list(pair) OR _bm_is_quoted(pair), 'pair must be two columns, such as [probe, gallery].'
        )
        THEN _bm_pick(
            _bm_is_omitted(pair), _bm_unit(cluster), {"binmetrics: identity": _bm_pick(_bm_is_list(pair), pair, [0])}
        )
    END;

CREATE OR REPLACE MACRO _bm_check_pair(identities) AS
    _bm_refuse(len(identities) <> 2, 'pair must be two columns, such as [probe, gallery].')
    AND _bm_refuse(identities[1] IS NULL OR identities[2] IS NULL, 'pair contains null. Leave those rows out.');

-- Repeat the `checked` rows if they have pairs. The optimiser drops the branch whose condition is false.
CREATE OR REPLACE MACRO _bm_by_identity(checked) AS TABLE
WITH listed AS NOT MATERIALIZED (
    SELECT
        * EXCLUDE (unit),
        struct_extract_at(_bm_pick(_bm_is_identity(unit), unit, {unused: [0]}), 1) AS identities,
        _bm_pick(_bm_is_identity(unit), {"binmetrics: identity": identities[1]}, unit) AS unit
    FROM query_table(checked) AS r
)
SELECT * EXCLUDE (identities) FROM listed WHERE NOT _bm_is_identity(unit)
UNION ALL
SELECT * EXCLUDE (identities, side) REPLACE (
    CASE side
        WHEN 1 THEN unit
        WHEN 2 THEN _bm_pick(_bm_is_identity(unit), {"binmetrics: identity": identities[2]}, unit)
    END AS unit
)
FROM listed, range(3) AS sides(side)
WHERE _bm_is_identity(unit) AND CASE side
    WHEN 0 THEN if(is_row, _bm_check_pair(identities), true)
    WHEN 1 THEN is_row
    ELSE identities[1] <> identities[2]
END;
