// Package sql holds the processors that read and write databases, and their connection pools.
package sql

import "github.com/millrace/millrace/flowfile"

// Components returns the family's processors and controller services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{
		ConvertJSONToSQL,
		DBCPConnectionPool,
		DBCPConnectionPoolLookup,
		ExecuteSQL,
		ExecuteSQLRecord,
		GenerateTableFetch,
		HikariCPConnectionPool,
		HiveConnectionPool,
		ListDatabaseTables,
		PutDatabaseRecord,
		PutHiveQL,
		PutSQL,
		QueryDatabaseTable,
		QueryDatabaseTableRecord,
		SelectHiveQL,
		SyncTables,
		UpdateDatabaseTable,
	}
}
