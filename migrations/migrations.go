// Package migrations holds the SQL that builds Guardian's schema, in a folder
// for each database. Guardian applies it itself; see `guardian migrate`.
//
// It is not for other programs, which should read the schema's views: the files
// and their tables may change.
package migrations

import "embed"

//go:embed postgres/*.sql sqlite/*.sql
var files embed.FS

// Files returns postgres/NNNN_name.sql and sqlite/NNNN_name.sql. The two folders
// have the same numbers, from 1 and with no gap.
func Files() embed.FS { return files }
