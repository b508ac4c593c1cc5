-- Student's t distribution, to five digits. Independent rows have infinite degrees of freedom, which gives the normal.
-- In Craig's form, the two-sided p is the mean of (1 + t² / (freedom sin² θ)) ^ (-freedom / 2) for θ in (0, π / 2).
-- Everything here rests on that formula, as it needs no gamma function and has no cases.

-- The midpoint rule, with θ = (s - sin s) / 2, which crowds the nodes where the integrand is steep.
CREATE OR REPLACE MACRO _bm_student_nodes() AS
    list_transform(
        list_transform(range(16), lambda k: (k + 0.5::DOUBLE) / 16 * pi()),
        lambda s: {width: (1 - cos(s)) / 16, sine_squared: sin((s - sin(s)) / 2) ** 2}
    );

-- Clip the degrees of freedom. With fewer than 0.25 an interval spans everything, and with over 1e6, t is normal.
CREATE OR REPLACE MACRO _bm_bounded(freedom) AS least(greatest(freedom::DOUBLE, 0.25), 1e6);

CREATE OR REPLACE MACRO _bm_student_p(t, freedom) AS
    list_sum(list_transform(
        _bm_student_nodes(), lambda node: node['width'] * (1 + t * t / freedom / node['sine_squared']) ** (-freedom / 2)
    ));

CREATE OR REPLACE MACRO _bm_p_value(z, freedom) AS
    CASE
        WHEN isinf(freedom) THEN _bm_two_sided_p(z)
        WHEN z + freedom IS NOT NULL THEN least(_bm_student_p(z, _bm_bounded(freedom)), 1)
    END;

-- Take one secant step towards the t whose p-value is `alpha`, on the logs of both. `alpha` is capped at 0.999, as the
-- p-value is too flat to follow above that.
CREATE OR REPLACE MACRO _bm_secant_step(t, freedom, alpha) AS
    _bm_let(
        list_transform([t, t * 1.001], lambda nudged: _bm_student_p(nudged, freedom)),
        lambda p: t * 1.001 ** (ln(p[1] / least(alpha, 0.999)) / ln(p[1] / p[2]))
    );

-- Add to each row the `critical` value of t for its `freedom`. Three secant steps are enough to find it.
CREATE OR REPLACE MACRO _bm_with_critical(figures, confidence) AS TABLE
SELECT
    * EXCLUDE (normal, bounded, alpha),
    CASE
        WHEN isinf(freedom) THEN normal
        WHEN freedom IS NOT NULL THEN list_reduce(
            range(3)::DOUBLE[],
            lambda guess, unused: _bm_secant_step(guess, bounded, alpha),
            greatest(normal, 0.001) * exp(greatest(normal, 0.001) ** 2 / 4 / bounded)
        )
    END AS critical
FROM (SELECT *, _bm_bounded(freedom) AS bounded FROM query_table(figures)),
    (SELECT _bm_normal_at(alpha) AS normal, alpha FROM (SELECT _bm_risk(confidence) AS alpha));
