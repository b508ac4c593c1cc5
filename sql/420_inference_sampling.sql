-- How many rows a figure of the four counts is worth under sampling weights. The counts are a list, [tp, fp, fn, tn].
-- Kish's size assumes that weights have nothing to do with the outcome. That fails where negatives were down-sampled,
-- or where only some unflagged rows were reviewed. Here each cell has a typical weight of its own, Σw² / Σw, which
-- counts as far as the cell's rows move the figure.

CREATE OR REPLACE MACRO _bm_is_sampled(w, weight_kind) AS
    _bm_is_weighted(w) AND coalesce(weight_kind::VARCHAR, '') IN ('sampling', 'amount');

-- Move a value that was `seen` on `n_rows` rows up towards the `usual` one, as if `doubt` more rows had shown that.
CREATE OR REPLACE MACRO _bm_cautious(seen, usual, n_rows, doubt) AS
    seen + greatest(usual - seen, 0) * _bm_ratio(doubt, doubt + n_rows);

-- The factor by which to widen a variance that heavy rows make `excess` times what Kish's size implies. A sample with
-- too few heavy rows is both off and too sure, so a few more are counted.
CREATE OR REPLACE MACRO _bm_for_few_heavy_rows(excess, kish) AS
    1 + _bm_ratio(_bm_more_heavy_rows() * greatest(excess ** 2 - 1, 0), kish);

-- The typical weight in each cell. An empty cell takes the one that the other three imply for its label and its flag.
CREATE OR REPLACE MACRO _bm_typical_weights(counts, squares) AS
    _bm_let(
        list_transform(counts, lambda total, cell: nullif(_bm_ratio(squares[cell], total), 0)),
        lambda own: list_transform(own, lambda seen, cell: coalesce(
            seen, least(if(cell IN (1, 4), own[2] * own[3], own[1] * own[4]) / own[5 - cell], list_max(own))
        ))
    );

-- How many rows of the usual weight a small cell is taken to have missed. That is none if all rows of each cell weigh
-- the same, and grows as their weights become uneven.
CREATE OR REPLACE MACRO _bm_doubt(counts, squares, n_rows) AS
    _bm_most_doubt() * greatest(1 - _bm_ratio(
        list_sum(list_transform(counts, lambda total, cell: _bm_ratio(total * total, squares[cell]))), n_rows
    ), 0);

-- Describe each cell's weights for _bm_rows_worth. An empty cell is `filled` with one row of its typical weight.
CREATE OR REPLACE MACRO _bm_weights(counts, squares, n_rows) AS
    list_transform(_bm_typical_weights(counts, squares), lambda typical, place: {
        typical: typical,
        filled: if(counts[place] > 0, counts[place], typical),
        doubt: _bm_doubt(counts, squares, n_rows)
    });

-- The size of an unweighted sample on which a figure would be as sure. A row moves the figure by its cell's slope.
-- The rows behind the figure weigh `whole`, and have Kish's size `kish`.
CREATE OR REPLACE MACRO _bm_rows_worth(weights, slopes, whole, kish) AS
    _bm_let(
        list_transform(list_zip(weights, slopes), lambda pair: {
            variance: pair[2] ** 2 * pair[1]['filled'],
            weight: _bm_cautious(
                pair[1]['typical'], _bm_ratio(whole, kish), pair[1]['filled'] / pair[1]['typical'], pair[1]['doubt']
            )
        }),
        lambda cells: _bm_let(
            whole * _bm_ratio(
                list_sum(list_transform(cells, lambda cell: cell['variance'])),
                list_sum(list_transform(cells, lambda cell: cell['variance'] * cell['weight']))
            ),
            lambda worth: coalesce(worth / _bm_for_few_heavy_rows(_bm_ratio(kish, worth), kish), kish)
        )
    );
