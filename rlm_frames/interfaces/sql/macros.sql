-- One budget covers a query. The owner is this connection.
CREATE OR REPLACE TEMP MACRO _rlm_job() AS
    {owner: :owner, query: current_query_id(), budget: :budget::DOUBLE};

CREATE OR REPLACE TEMP MACRO _rlm_text(x) AS
    CASE WHEN typeof(x) LIKE 'STRUCT%' OR typeof(x) LIKE 'TUPLE%' THEN to_json(x)::VARCHAR ELSE x::VARCHAR END;

CREATE OR REPLACE TEMP MACRO rlm_classify(x, labels) AS
    _rlm_rows(_rlm_job(), 'classify', _rlm_text(x), to_json(labels)::VARCHAR);

CREATE OR REPLACE TEMP MACRO rlm_matches(x, condition) AS
    _rlm_rows(_rlm_job(), 'matches', _rlm_text(x), to_json(condition)::VARCHAR)::BOOLEAN;

CREATE OR REPLACE TEMP MACRO rlm_score(x, rubric) AS
    _rlm_rows(_rlm_job(), 'score', _rlm_text(x), to_json(rubric)::VARCHAR)::DOUBLE;

-- Numbers are given their widest type, since one that did not fit would become NULL.
CREATE OR REPLACE TEMP MACRO _rlm_widened(fields) AS
    regexp_replace(
        regexp_replace(fields::JSON::VARCHAR, '(?i)(:\s*")int(?:eger)?(["\[])', '\1BIGINT\2', 'g'),
        '(?i)(:\s*")(?:float|real)(["\[])', '\1DOUBLE\2', 'g'
    );

CREATE OR REPLACE TEMP MACRO rlm_extract(x, fields) AS
    from_json(_rlm_rows(_rlm_job(), 'extract', _rlm_text(x), fields::JSON::VARCHAR), _rlm_widened(fields));

-- DuckDB has no aggregates in Python, so the group arrives as its distinct texts and their counts.
CREATE OR REPLACE TEMP MACRO rlm_summarize(x, question) AS
    _rlm_summarize(_rlm_job(), histogram(_rlm_text(x)), question);

-- The rows are passed in, since a function cannot see temporary tables, frames or open transactions by name.
CREATE OR REPLACE TEMP MACRO rlm_analyze(name, question) AS TABLE
    WITH _rlm_result AS MATERIALIZED (
        SELECT _rlm_analyze(_rlm_job(), name, question, count(_rlm_spool(_rlm_job(), name, question, _rlm_row))) AS lines
        FROM (SELECT _rlm_row FROM query_table(name) AS _rlm_row QUALIFY row_number() OVER () > 0)
    )
    SELECT unnest(from_json(
        lines, '[{"kind": "VARCHAR", "text": "VARCHAR", "confidence": "DOUBLE", "queries": "VARCHAR[]", "level": "VARCHAR"}]'
    ), max_depth := 2) FROM _rlm_result;

CREATE OR REPLACE TEMP MACRO rlm_usage() AS TABLE
    WITH _rlm_result AS MATERIALIZED (SELECT _rlm_usage(_rlm_job()) AS lines)
    SELECT unnest(from_json(lines, '[{
        "model": "VARCHAR", "calls": "BIGINT", "failed": "BIGINT", "input_tokens": "BIGINT", "output_tokens": "BIGINT",
        "cache_write_tokens": "BIGINT", "cache_read_tokens": "BIGINT", "dollars": "DOUBLE", "seconds": "DOUBLE"
    }]'), max_depth := 2) FROM _rlm_result;
