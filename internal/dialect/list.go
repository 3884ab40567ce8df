package dialect

import "context"

// A Listed is a table or view as JDBC lists it. MySQL has catalogues and no schemas, and SQLite has neither.
type Listed struct {
	TableName
	// Type is TABLE, VIEW, SYSTEM TABLE or the like.
	Type    string
	Remarks string
	// Partition is true for a part of another table, and Visible for one that its bare name finds.
	Partition, Visible bool
}

const (
	postgresTables = `
SELECT pg_catalog.current_database()::text, n.nspname::text, c.relname::text,
       CASE WHEN c.relpersistence = 't' THEN 'TEMPORARY '
            WHEN n.nspname IN ('pg_catalog', 'information_schema') THEN 'SYSTEM ' ELSE '' END ||
       CASE c.relkind WHEN 'r' THEN 'TABLE' WHEN 'p' THEN 'PARTITIONED TABLE' WHEN 'v' THEN 'VIEW'
            WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'FOREIGN TABLE' END,
       pg_catalog.obj_description(c.oid, 'pg_class'), c.relispartition::int, pg_catalog.pg_table_is_visible(c.oid)::int
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ?::text IN ('', pg_catalog.current_database()::text) ORDER BY 4, 2, 3`

	mysqlTables = `
SELECT table_schema, '', table_name,
       CONCAT(IF(table_schema IN ('mysql', 'sys', 'performance_schema', 'information_schema'), 'SYSTEM ', ''),
              IF(table_type LIKE '%VIEW', 'VIEW', IF(table_type = 'SEQUENCE', 'SEQUENCE', 'TABLE'))),
       IF(table_type = 'VIEW', '', table_comment), 0, table_schema = DATABASE()
FROM information_schema.tables`

	sqliteTables = `
SELECT '', '', name, iif(name LIKE 'sqlite\_%' ESCAPE '\', 'SYSTEM ', '') || upper(type), '', 0, 1
FROM sqlite_schema WHERE type IN ('table', 'view') AND ? IN ('', 'main') ORDER BY 4, 3`
)

// Tables implements Dialect.
func (Postgres) Tables(ctx context.Context, q Querier, catalog string) ([]Listed, error) {
	return ListedFrom(q.Strings(ctx, postgresTables, catalog))
}

// Tables implements Dialect.
func (MySQL) Tables(ctx context.Context, q Querier, catalog string) ([]Listed, error) {
	const order = " ORDER BY 4, 1, 3"
	if catalog == "" {
		return ListedFrom(q.Strings(ctx, mysqlTables+order))
	}
	return ListedFrom(q.Strings(ctx, mysqlTables+" WHERE table_schema = ?"+order, catalog))
}

// Tables implements Dialect.
func (SQLite) Tables(ctx context.Context, q Querier, catalog string) ([]Listed, error) {
	return ListedFrom(q.Strings(ctx, sqliteTables, catalog))
}

// ListedFrom reads rows of catalogue, schema, name, type, remarks, and 1 or 0 for Partition and for Visible.
func ListedFrom(rows [][]string, err error) ([]Listed, error) {
	tables := make([]Listed, len(rows))
	for i, row := range rows {
		tables[i] = Listed{
			TableName: TableName{Catalog: row[0], Schema: row[1], Name: row[2], Exact: true},
			Type:      row[3], Remarks: row[4], Partition: row[5] == "1", Visible: row[6] == "1",
		}
	}
	return tables, err
}

// Dependents implements Dialect.
func (d Postgres) Dependents(ctx context.Context, q Querier, table *Table) ([]string, error) {
	return FirstColumn(q.Strings(ctx, `SELECT conrelid::regclass::text FROM pg_catalog.pg_constraint
		WHERE confrelid = pg_catalog.to_regclass(?::text) AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')`, QuoteTable(d, table)))
}

// Dependents implements Dialect. It looks only in the table's own database, since MariaDB would open every table of the server.
func (MySQL) Dependents(ctx context.Context, q Querier, table *Table) ([]string, error) {
	return FirstColumn(q.Strings(ctx, `SELECT table_name FROM information_schema.referential_constraints
		WHERE constraint_schema = ? AND referenced_table_name = ? AND table_name <> referenced_table_name
		AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')`, table.Schema, table.Name))
}

// Dependents implements Dialect.
func (SQLite) Dependents(ctx context.Context, q Querier, table *Table) ([]string, error) {
	return FirstColumn(q.Strings(ctx, `SELECT s.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) k, pragma_foreign_keys enforced
		WHERE enforced.foreign_keys AND s.type = 'table' AND k."table" = ? COLLATE NOCASE AND s.name <> k."table" COLLATE NOCASE
		AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')`, table.Name))
}

// FirstColumn narrows the result of a Querier.
func FirstColumn(rows [][]string, err error) ([]string, error) {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[0]
	}
	return values, err
}
