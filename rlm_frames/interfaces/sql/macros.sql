-- One budget covers a query. The owner is this connection.
CREATE OR REPLACE TEMP MACRO _rlm_registration() AS {owner: :owner, budget: :budget::DOUBLE};

:job;

CREATE OR REPLACE TEMP MACRO _rlm_text(x) AS
    CASE WHEN typeof(x) LIKE 'STRUCT%' OR typeof(x) LIKE 'TUPLE%' THEN to_json(x)::VARCHAR ELSE x::VARCHAR END;

CREATE OR REPLACE TEMP MACRO rlm_classify(x, labels) AS
    :python_rows(_rlm_job(x, labels), 'classify', _rlm_text(x), to_json(labels)::VARCHAR);

CREATE OR REPLACE TEMP MACRO rlm_matches(x, condition) AS
    :python_rows(_rlm_job(x, condition), 'matches', _rlm_text(x), to_json(condition)::VARCHAR)::BOOLEAN;

CREATE OR REPLACE TEMP MACRO rlm_score(x, rubric) AS
    :python_rows(_rlm_job(x, rubric), 'score', _rlm_text(x), to_json(rubric)::VARCHAR)::DOUBLE;

-- Numbers are given their widest type, since one that did not fit would become NULL.
CREATE OR REPLACE TEMP MACRO _rlm_widened(fields) AS
    regexp_replace(
        regexp_replace(fields::JSON::VARCHAR, '(?i)(:\s*")int(?:eger)?(["\[])', '\1BIGINT\2', 'g'),
        '(?i)(:\s*")(?:float|real)(["\[])', '\1DOUBLE\2', 'g'
    );

CREATE OR REPLACE TEMP MACRO rlm_extract(x, fields) AS
    from_json(:python_rows(_rlm_job(x, fields), 'extract', _rlm_text(x), fields::JSON::VARCHAR), _rlm_widened(fields));

CREATE OR REPLACE TEMP MACRO _rlm_summary(counts, question) AS
    :python_summarize(_rlm_job(counts, question), counts, question);

-- DuckDB has no aggregates in Python, so the group arrives as its distinct texts and their counts.
CREATE OR REPLACE TEMP MACRO rlm_summarize(x, question) AS
    _rlm_summary(histogram(_rlm_text(x)), question);

CREATE OR REPLACE TEMP MACRO _rlm_asked(question, analysts, partition) AS
    to_json([question::VARCHAR, lower(analysts::VARCHAR), partition::VARCHAR])::VARCHAR;

-- The rows are passed in, since a function cannot see temporary tables, frames or open transactions by name.
CREATE OR REPLACE TEMP MACRO rlm_analyze(name, question, analysts := 'auto', partition := 'auto') AS TABLE
    WITH _rlm_result AS MATERIALIZED (
        SELECT :python_analyze(
            _rlm_job(0, 0), name, _rlm_asked(question, analysts, partition),
            count(:python_spool(_rlm_job(0, 0), name, _rlm_asked(question, analysts, partition), _rlm_row))
        ) AS lines
        FROM (SELECT _rlm_row FROM query_table(name) AS _rlm_row QUALIFY row_number() OVER () > 0)
    )
    SELECT unnest(from_json(
        lines, '[{"kind": "VARCHAR", "text": "VARCHAR", "confidence": "DOUBLE", "queries": "VARCHAR[]", "level": "VARCHAR"}]'
    ), max_depth := 2) FROM _rlm_result;

CREATE OR REPLACE TEMP MACRO rlm_usage() AS TABLE
    WITH _rlm_result AS MATERIALIZED (SELECT :python_usage(_rlm_job(0, 0)) AS lines)
    SELECT unnest(from_json(lines, '[{
        "model": "VARCHAR", "calls": "BIGINT", "failed": "BIGINT", "input_tokens": "BIGINT", "output_tokens": "BIGINT",
        "cache_write_tokens": "BIGINT", "cache_read_tokens": "BIGINT", "dollars": "DOUBLE", "seconds": "DOUBLE"
    }]'), max_depth := 2) FROM _rlm_result;

-- It returns its condition, and counts the rows that a wave of `rlm.sql` saw and kept.
CREATE OR REPLACE TEMP MACRO _rlm_tally(wave, is_kept) AS :python_tally(_rlm_job(0, 0), wave, is_kept);
