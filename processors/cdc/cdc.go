// Package cdc holds the components that capture changes from the logs of MySQL, MariaDB and PostgreSQL.
package cdc

import "github.com/millrace/millrace/flowfile"

// Components returns the family's processors and controller services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{CaptureChangeMySQL, CaptureChangePostgreSQL, ChangeLogReader}
}
