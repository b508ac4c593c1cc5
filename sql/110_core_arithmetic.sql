-- Arithmetic that keeps NULL for undefined, and comparisons that the last digits of a float do not decide.

-- Divide, and give NULL where the denominator is 0. A bare / is safe only on a DOUBLE that is not 0: under the
-- integer_division setting, it drops the fraction of integers and raises on 0.
CREATE OR REPLACE MACRO _bm_ratio(numerator, denominator) AS
    numerator::DOUBLE / CASE WHEN denominator <> 0 THEN denominator END;

CREATE OR REPLACE MACRO _bm_share(part, rest) AS _bm_ratio(part, part + rest);

-- Unlike least() and greatest(), this keeps NULL.
CREATE OR REPLACE MACRO _bm_clip(x, low, high) AS CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END;

-- Products of integer counts would overflow.
CREATE OR REPLACE MACRO _bm_product(a, b) AS a::DOUBLE * b::DOUBLE;

-- Take a square root, and count a value that rounding has pushed below 0 as 0.
CREATE OR REPLACE MACRO _bm_root(x) AS sqrt(if(x < 0, 0, x));

-- The last digits of a sum of weights depend on the order of its rows. Over tens of millions of rows they
-- stay within this share of the sum, so sums and their quotients that lie closer count as equal.
CREATE OR REPLACE MACRO _bm_rounding() AS 1e-9;

-- Whether x is at least `bound`, or falls short of it only by rounding.
CREATE OR REPLACE MACRO _bm_reaches(x, bound) AS x >= bound - _bm_rounding() * abs(bound);

-- A DOUBLE of this size or more has no fraction.
CREATE OR REPLACE MACRO _bm_whole_floats() AS 2 ** 52;
